#pragma once

#include <optional>

#include "tahr/data/labels.h"
#include "tahr/data/text_vectorization.h"
#include "tahr/nn/model.h"

/// What turns text into a model's input, and its output into names. A .keras or .h5 file holds both with the model,
/// where Keras doesn't look.
namespace tahr {

/// Each keeps a copy as it is now.
void attach(const Model& model, const TextVectorization& vectorizer);
void attach(const Model& model, const LabelEncoder& labels);

/// The names of the columns that the model was trained on. `place` says which array of a batch they make up.
void attach_columns(const Model& model, const std::string& place, const Texts& names);
Texts attached_columns(const Model& model, const std::string& place);

std::optional<TextVectorization> attached_text_vectorization(const Model& model);

/// It decodes by the kind of scores that the model gives. Of several outputs, that is the one named, or else the only
/// one of a fitting width.
std::optional<LabelEncoder> attached_label_encoder(const Model& model, const std::string& output = "");

}  // namespace tahr
