#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

/// How a rank waits for the others, and gives up on them, whatever carries their messages.
namespace tahr::job {

/// Held through a series of exchanges that no other thread may come between.
std::unique_lock<std::recursive_mutex> take_turn();

/// How long a rank waits for the others before it ends the job: TAHR_MPI_TIMEOUT.
double usual_patience();

/// Asks again and again, for at most `patience` seconds. Says whether the answer became true.
bool wait_until(const std::function<bool()>& is_done, double patience);

/// Prints the message, and ends this process. Under MPI, it ends every rank.
[[noreturn]] void abort_job(std::string_view message, int status = 1);

/// Ends the job, because `what` has waited for longer than the usual patience.
[[noreturn]] void give_up(std::string_view what);

}  // namespace tahr::job
