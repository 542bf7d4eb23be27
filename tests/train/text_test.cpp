#include "tahr/core/text.h"
#include "tahr/core/atomic_file.h"
#include "tahr/data/labelled_text.h"
#include "tahr/formats/attachments.h"
#include "tahr/formats/saving.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/losses.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

const Texts kCorpus{"The cat sat; the dog didn't.", "A cat-nap, the END!", "", "the\tdog  $5"};

TextVectorization adapted(const TextVectorizationOptions& options) {
  TextVectorization vectorizer(options);
  vectorizer.adapt(kCorpus);
  return vectorizer;
}

// The expected values are those of Keras 3.
TEST(TextVectorization, AgreesWithKeras) {
  const TextVectorization ids = adapted({.max_tokens = 6, .output_sequence_length = 4});
  EXPECT_EQ(ids.get_vocabulary(), (Texts{"", "[UNK]", "the", "dog", "sat", "end"}));
  EXPECT_EQ(ids({"The dog, the cat, the end", "sat", ""}), Array({3, 4}, {2, 3, 2, 1, 4, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(adapted({})({"dog", "a b c"}).shape(), (Shape{2, 3}));
  EXPECT_EQ(adapted({.max_tokens = 6, .ngrams = {1, 2}}).get_vocabulary(false),
            (Texts{"the", "the dog", "dog", "the end"}));
  const Texts text{"the the dog ran"};
  EXPECT_EQ(adapted({.max_tokens = 4, .output_mode = "count"})(text), Array({1, 4}, {1.F, 2.F, 1.F, 0.F}));
  EXPECT_EQ(adapted({.max_tokens = 4, .output_mode = "multi_hot"})(text), Array({1, 4}, {1.F, 1.F, 1.F, 0.F}));
  EXPECT_TRUE(close(adapted({.max_tokens = 4, .output_mode = "tf_idf"})(text),
                    Array({1, 4}, {0.8796858F, 1.3862944F, 0.8472978F, 0.F})));
}

TEST(TextVectorization, FollowsUnicode) {
  EXPECT_EQ(TextVectorization().tokenize("«ÉTÉ»\u00a0e\u0301te\u0301… Straße\u3000ΟΔΟΣ don’t 5€ hy\u00adphen"),
            (Texts{"été", "été", "strasse", "οδοσ", "dont", "5€", "hyphen"}));
  EXPECT_EQ(TextVectorization({.split = "character"}).tokenize("你好。"), (Texts{"你", "好"}));
  EXPECT_EQ(TextVectorization({.standardize = "", .split = ""}).tokenize("A, b"), Texts{"A, b"});
}

TEST(TextVectorization, RefusesMistakes) {
  EXPECT_TRUE(refuses([] { adapted({})({"fine", "caf\xe9"}); }, {"text 2", "UTF-8"}));
  EXPECT_TRUE(refuses([] { TextVectorization()({"a"}); }, {"adapt"}));
  EXPECT_TRUE(refuses([] { adapted({.max_tokens = 2}); }, {"max_tokens"}));
  EXPECT_TRUE(refuses([] { adapted({.output_mode = "tfidf"}); }, {"tf_idf"}));
  EXPECT_TRUE(refuses([] { TextVectorization().set_vocabulary({"a", "b", "a"}); }, {"\"a\" twice"}));
}

TEST(LabelEncoder, SortsClassesAndDecodesScores) {
  EXPECT_EQ(LabelEncoder({"10", "9", "-1", "9"}).classes(), (Texts{"-1", "9", "10"}));
  const LabelEncoder labels({"spam", "ham", "spam"});
  EXPECT_EQ(labels.encode({"spam", "ham"}), Array({2}, {1, 0}));
  for (const Array& given : {Array({2}, {1, 0}), Array({2, 1}, {0.7, 0.2}), Array({2, 2}, {0.1, 0.9, 3.0, -1.0})}) {
    EXPECT_EQ(labels.decode(given), (Texts{"spam", "ham"}));
  }
  EXPECT_TRUE(refuses([&] { labels.encode({"Spam"}); }, {"'Spam'", "'spam'"}));
  EXPECT_TRUE(refuses([&] { labels.decode(Array({1}, {2})); }, {"2 classes"}));
}

TEST(LabelEncoder, FollowsTheModelsKindOfOutput) {
  const auto names = [](const char* activation, const Loss& loss, const Array& scores) {
    const Sequential inner({Input({1}), Dense(scores.shape()[1], {.activation = activation})});
    const Sequential model({Input({1}), inner});
    if (loss.defined()) model.compile({.loss = loss});
    attach(model, LabelEncoder({"no", "yes"}));
    return attached_label_encoder(model).value().decode(scores);
  };
  const Loss from_logits = losses::BinaryCrossentropy({.from_logits = true});
  const Array logits({3, 1}, {-2.F, 0.3F, 4.F});
  for (const Loss& loss : {from_logits, Loss("hinge"), Loss()}) {
    EXPECT_EQ(names("linear", loss, logits), (Texts{"no", "yes", "yes"}));
  }
  EXPECT_EQ(names("linear", "mse", logits), (Texts{"no", "no", "yes"}));
  EXPECT_EQ(names("sigmoid", {}, Array({2, 1}, {0.3F, 0.6F})), (Texts{"no", "yes"}));
  const Array pairs({3, 2}, {0.6F, 0.9F, 0.2F, 0.1F, -1.F, 0.7F});
  EXPECT_EQ(names("sigmoid", "binary_crossentropy", pairs), (Texts{"no|yes", "", "yes"}));
  EXPECT_EQ(names("linear", from_logits, pairs), (Texts{"no|yes", "no|yes", "yes"}));
  EXPECT_EQ(names("sigmoid", "categorical_crossentropy", pairs), (Texts{"yes", "no", "yes"}));
  EXPECT_TRUE(refuses([&] { LabelEncoder({"no", "yes"}).decode(logits); }, {"probability", "attached_label_encoder"}));
}

TEST(LabelledText, ReadsFilesAsPeopleSaveThem) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) {
    write_file(folder / "rows.csv", bytes);
    return read_labelled_text(folder / "rows.csv");
  };
  for (const char* bytes :
       {"text,category\r\n\"a, b\",x\r\nc,y\r\nd,x\r\n",
        "\xEF\xBB\xBFSurvey\n\nId;Label;Text\n1;x;a, b\n\n2;y;c\n3;x;d\n;;", "\"a, b\",x\nc,y\nd,x\n"}) {
    EXPECT_EQ(read(bytes).texts, (Texts{"a, b", "c", "d"})) << bytes;
    EXPECT_EQ(read(bytes).labels, (Texts{"x", "y", "x"})) << bytes;
  }
  EXPECT_EQ(read("topic\tquestion\nx\ta, b\ny\tc d\nx\te\n").labels, (Texts{"x", "y", "x"}));
  EXPECT_TRUE(refuses([&] { read("p,q,r\na,b,c\n"); }, {"rows.csv", "p, q, r"}));
  EXPECT_TRUE(refuses([&] { read("text,label\na,x\nb,\n"); }, {"line 3", "no label"}));
  EXPECT_TRUE(refuses([&] { read("text,label\ncaf\xe9,x\n"); }, {"line 2", "UTF-8"}));
  EXPECT_TRUE(refuses([&] { read("text,label\na,x\n,\nb,y\n"); }, {"line 3", "no label"}));
  EXPECT_TRUE(refuses([&] { read("id,text\n1,a\n2,b\n"); }, {"Name two"}));
  EXPECT_TRUE(refuses([&] { read("Group,Other\ntext,label\na b,x\nc d,x\n"); }, {"line 2", "header"}));
  EXPECT_TRUE(refuses([&] { read("my only one,x\nan other,y\nand a third,y\n"); }, {"line 1", "--no-header"}));
  EXPECT_EQ(read_labelled_text(folder / "rows.csv", {.table = {.header = false}}).labels, (Texts{"x", "y", "y"}));
  EXPECT_TRUE(refuses([&] { read("text,label\na,Spam\nb,spam.\n"); }, {"'Spam' on line 2", "exact_labels"}));
  EXPECT_EQ(read_labelled_text(folder / "rows.csv", {.exact_labels = true}).labels, (Texts{"Spam", "spam."}));
  EXPECT_EQ(read("text,label\na,\u00e9\nb,e\u0301\n").labels, (Texts{"\u00e9", "\u00e9"}));
  EXPECT_EQ(read("good one,1\nbad one,0\nfine,0\n").labels, (Texts{"1", "0", "0"}));
  const LabelledText mixed = LabelledText{kCorpus, kCorpus}.shuffled(1);
  EXPECT_EQ(mixed.texts, mixed.labels);
  EXPECT_NE(mixed.texts, kCorpus);
}

TEST(Attachments, TravelInBothFormats) {
  const TemporaryFolder folder;
  const TextVectorization vectorizer = adapted({.ngrams = {1, 2}, .output_mode = "tf_idf"});
  const Sequential model({Input({vectorizer.vocabulary_size()}), Dense(2)});
  EXPECT_FALSE(attached_text_vectorization(model));
  attach(model, vectorizer);
  attach(model, LabelEncoder({"né", "a\"b"}));
  model.save(folder / "a.h5");
  load_model(folder / "a.h5").save(folder / "b.keras");
  const Model loaded = load_model(folder / "b.keras");
  EXPECT_EQ(attached_text_vectorization(loaded).value()(kCorpus), vectorizer(kCorpus));
  EXPECT_EQ(attached_label_encoder(loaded).value().classes(), (Texts{"a\"b", "né"}));
}

}  // namespace
}  // namespace tahr::testing
