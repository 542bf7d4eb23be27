#pragma once

// Settings that are rarely changed once a model has run, such as a weight's constraint, share one flag.

namespace tahr {

/// Makes the step being traced depend on all such settings.
void depend_on_late_settings();

/// Has every step that depends on them traced anew.
void note_late_setting();

}  // namespace tahr
