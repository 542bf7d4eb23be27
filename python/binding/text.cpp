// Text, labels, and their place in a model.

#include "python/binding/binding.h"
#include "python/binding/table_options.h"
#include "tahr/data/labelled_text.h"
#include "tahr/formats/attachments.h"

namespace tahr::python {
namespace {

using Text = const std::string&;

/// A handle is copied on each call, and a vocabulary is large.
template <class T>
Handle share(T value) {
  return {std::make_shared<T>(std::move(value))};
}

template <class T>
std::optional<Handle> share_if_any(const std::optional<T>& value) {
  return value ? std::optional(share(*value)) : std::nullopt;
}

TextVectorization& vectorizer_of(const Handle& handle) {
  return *std::any_cast<std::shared_ptr<TextVectorization>>(handle.value);
}

const LabelEncoder& labels_of(const Handle& handle) {
  return *std::any_cast<std::shared_ptr<LabelEncoder>>(handle.value);
}

const Binding text_binding([](nb::module_& core) {
  Functions text(core, "text");
  text.def("vectorizer", [](const Config& config) { return share(TextVectorization::from_config(config)); });
  text.def("config", [](const Handle& self) { return vectorizer_of(self).config(); });
  text.def("adapt", [](const Handle& self, const Texts& texts) { vectorizer_of(self).adapt(texts); });
  text.def("vectorize", [](const Handle& self, const Texts& texts) { return vectorizer_of(self)(texts); });
  text.def("tokenize", [](const Handle& self, Text one) { return vectorizer_of(self).tokenize(one); });
  text.def("vocabulary", [](const Handle& self, bool all) { return vectorizer_of(self).get_vocabulary(all); });
  text.def("vocabulary_size", [](const Handle& self) { return vectorizer_of(self).vocabulary_size(); });

  text.def("label_encoder", [](const Texts& labels, std::optional<double> threshold, bool is_multi_label) {
    return share(LabelEncoder(labels, {threshold, is_multi_label}));
  });
  text.def("score_kind", [](const Handle& self) -> nb::object {
    const ScoreKind& kind = labels_of(self).score_kind();
    return nb::make_tuple(to_python(kind.threshold), kind.is_multi_label);
  });
  text.def("classes", [](const Handle& self) { return Texts(labels_of(self).classes()); });
  text.def("encode", [](const Handle& self, const Texts& labels) { return labels_of(self).encode(labels); });
  text.def("decode", [](const Handle& self, const Array& scores) { return labels_of(self).decode(scores); });

  text.def("attach_vectorizer", [](const Model& model, const Handle& self) { attach(model, vectorizer_of(self)); });
  text.def("attach_labels", [](const Model& model, const Handle& self) { attach(model, labels_of(self)); });
  text.def("attached_vectorizer", [](const Model& model) { return share_if_any(attached_text_vectorization(model)); });
  text.def("attached_labels",
           [](const Model& model, Text output) { return share_if_any(attached_label_encoder(model, output)); });

  text.def("read", [](Text path, Text text_column, Text label_column, std::optional<int64_t> seed, bool exact_labels,
                      const TableOptions& table) {
    LabelledText rows = read_labelled_text(path, {text_column, label_column, exact_labels, table});
    if (seed) rows = rows.shuffled(static_cast<uint32_t>(*seed));
    return std::vector<Texts>{rows.texts, rows.labels};
  });
});

}  // namespace
}  // namespace tahr::python
