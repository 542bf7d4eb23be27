#include "tahr/data/table.h"

#include "tahr/core/atomic_file.h"
#include "tahr/core/threefry.h"
#include "tahr/data/read.h"
#include "tests/support/expect.h"
#include "tests/support/mutate.h"

namespace tahr::testing {
namespace {

using namespace std::string_literals;

class Tables : public ::testing::Test {
 protected:
  std::string holding(std::string_view text) {
    write_file(folder / "t.csv", text);
    return folder / "t.csv";
  }
  Array read(std::string_view text, const std::string& selection = "", TableOptions options = {}) {
    options.verbose = 0;
    return read_array(holding(text) + (selection.empty() ? "" : ":" + selection), options);
  }
  std::string shown(std::string_view text, const std::string& selection = "", const TableOptions& options = {}) {
    std::string rows = read(text, selection, options).str();
    std::erase(rows, '\n');
    return rows;
  }

  TemporaryFolder folder;
};

TEST_F(Tables, EveryUsualWayToSaveOneGivesTheSameNumbers) {
  const char* const kForms[] = {
      "name,age,pay\nAnn,-34,1234.5\nBo,7,0.25\n",
      "\uFEFFage,name,pay\r\n-34,Ann,1234.5\r\n7,Bo,0.25",
      "name,age,pay\rAnn,-34,1234.5\rBo,7,0.25\r",
      "name\tage\tpay\nAnn, Jr\t-34\t1234.5\n\t7\t0.25\n",
      "name|age|pay\nAnn|-34|1234.5\nBo|7|0.25\n",
      "name;age;pay\nAnn;-34;1234,5\nBo;7;0,25\n",
      "name;age;pay\nAnn;-34;1.234,5\nBo;7;0,25\n",
      "name;age;pay\nAnn;\u221234;1\u00a0234,5\nBo;+7;,25\n",
      "name,age,pay\nAnn,-34,\"1,234.5\"\nBo,7,.25\n",
      "name,age,pay\nAnn,-34,\"1234,5\"\nBo,7,\"0,25\"\n",
      "sep=;\nname;age;pay\nAnn;-34;1234.5\nBo;7;0.25\n",
      "Name , AGE , Pay \nAnn , -34.0 , 1.2345e3\nBo, \"7\", 25E-2\n",
      "\"name\",\"age\",\"pay\"\n\"A \"\"n\"\",\nn\",\"-34\",\"1234.5\"\n5'2\" Bo,7,0.25\n",
      "\n\nname,age,pay,\n\nAnn,-34,1234.5,\n  \nBo,7,0.25,\n,,,\n\n",
      "age,pay\r\r\n-34,1234.5\r\r\n7,0.25\r\r\n",
      "name  age     pay\nAnn   -34  1234.5\n Bo     7    0.25 \n",
      "# Staff\n# age pay\n-3.4e+01 1.2345e+03\n7e+00 2.5e-01\n",
      "# Exported: today, at noon, by me\nname,age,pay\nAnn,-34,1234.5\nBo,7,0.25\n",
      "age\tpay\tnote\n-34\t1234.5\t\"so it began\n7\t0.25\t\"Up\" is good\n",
      "age\tpay\tnote\n-34\t1234.5\t\"two\nlines\"\n7\t0.25\tone\n",
      "age,pay,tags\n-34,1234.5,\"3,7\"\n7,0.25,\"1,2\"\n",
      "Staff, by age\n\nname,age,pay\nAnn,-34,1234.5\nBo,7,0.25\n",
      "Staff,,\nExported:,2024,\n,,\nname,age,pay\nAnn,-34,1234.5\nBo,7,0.25\n",
      "# age,pay\n-3.4e+01,1.2345e+03\n7e+00,2.5e-01\n",
      ",pay,tags,age,note\n0,1234.5,a;b,-34,\n1,0.25,c;d,7,\n",
      "name,age,pay\nAndr\xe9,-34,1234.5\nBo,7,0.25\n",
  };
  for (const char* form : kForms) EXPECT_EQ(read(form, "age,pay"), Array({2, 2}, {-34.0, 1234.5, 7.0, 0.25})) << form;
}

TEST_F(Tables, ColumnsAreChosenByNameRangeOrExclusion) {
  const auto chosen = [&](const char* selection) { return read("a,b,\"c,d\",-e,B\n1,2,3,4,5\n", selection).str(); };
  EXPECT_EQ(chosen(""), "[[1, 2, 3, 4, 5]]");
  EXPECT_EQ(chosen("B, A,b"), "[[5, 1, 2]]");
  EXPECT_EQ(chosen("\"c,d\",-e"), "[[3, 4]]");
  EXPECT_EQ(chosen("-a,--e"), "[[2, 3, 5]]");
  EXPECT_EQ(chosen("b..B,--e"), "[[2, 3, 5]]");
  EXPECT_EQ(chosen("-a..b"), "[[3, 4, 5]]");
  EXPECT_EQ(chosen("#5,a"), "[[5, 1]]");
  EXPECT_EQ(read("GRÖSSE,b\n1,2\n", "größe").item(), 1);
  EXPECT_EQ(read(",a\n0,7\n", "-#1").item(), 7);
}

TEST_F(Tables, NumbersNeedNoHeader) {
  EXPECT_EQ(read("1,2.5\n3,4\n"), Array({2, 2}, {1.0, 2.5, 3.0, 4.0}));
  EXPECT_EQ(read("1,5;2,5\n3,5;4,5\n"), Array({2, 2}, {1.5, 2.5, 3.5, 4.5}));
  EXPECT_EQ(read("0,1\n1,0\n"), Array({2, 2}, {0.0, 1.0, 1.0, 0.0}));
  EXPECT_EQ(read("True\nFALSE\n16777217\n"), Array({3, 1}, {1.0, 0.0, 16777217.0}));
  EXPECT_EQ(read("1,2,3\n4,5,6\n", "#2..#3"), Array({2, 2}, {2.0, 3.0, 5.0, 6.0}));
  EXPECT_EQ(read("0,1,2\n4,5,6\n", "0..2"), Array({1, 3}, {4.0, 5.0, 6.0}));
  EXPECT_EQ(shown("12 255 128\n13 200 100\n"), "[[12, 255, 128], [13, 200, 100]]");
  EXPECT_EQ(shown("5.5,3,red\n4,3,blue\n", "#1..#2"), "[[5.5, 3], [4, 3]]");
  EXPECT_EQ(shown("1,2,\n3,4,5\n6,7,8\n", "#1"), "[[1], [3], [6]]");
  EXPECT_EQ(shown("1,a;b\n2,c;d\n", "#1"), "[[1], [2]]");
  EXPECT_EQ(shown("0\n2\n1\n"), "[[0], [2], [1]]");
  EXPECT_EQ(shown("# 9 9\n1 2\n"), "[[1, 2]]");
}

TEST_F(Tables, NamingAColumnShowsThatThereIsAHeader) {
  EXPECT_EQ(shown("country,2019,2020\nFR,1.5,2\n", "-country"), "[[1.5, 2]]");
  EXPECT_EQ(read("name,10,25\nx,1,2\n", "25").item(), 2);
}

TEST_F(Tables, OnlyTheChosenColumnsSettleWhatAMarkMeans) {
  EXPECT_EQ(shown("price,tags\n1.250,\"3,7\"\n12.500,4\n", "price"), "[[1.25], [12.5]]");
  EXPECT_EQ(shown("a;b\n1.234;1.000,5\n"), "[[1234, 1000.5]]");
  EXPECT_EQ(shown("a;b\n1.234;0.5\n"), "[[1.234, 0.5]]");
  EXPECT_EQ(shown("a;b\n1,234;0,5\n"), "[[1.234, 0.5]]");
  EXPECT_EQ(shown("a,b\n\"1,234\",0.5\n"), "[[1234, 0.5]]");
}

TEST_F(Tables, OptionsSettleWhatIsAmbiguous) {
  EXPECT_EQ(shown("0\n7.5\n", "", {.header = true}), "[[7.5]]");
  EXPECT_EQ(shown("0\n7.5\n", "", {.header = false}), "[[0], [7.5]]");
  EXPECT_EQ(read("a;b\n1.234;5\n", "a", {.decimal = "."}).item(), 1.234);
  EXPECT_EQ(read("a;b\n1.234;5\n", "a", {.decimal = "comma"}).item(), 1234);
  EXPECT_EQ(shown("height\n1,5\n2,5\n", "", {.decimal = ","}), "[[1.5], [2.5]]");
  EXPECT_EQ(shown("12 255\n13 200\n", "", {.separator = "none"}), "[[12255], [13200]]");
  EXPECT_EQ(shown("1:2\n", "", {.separator = ":"}), "[[1, 2]]");
  const char* const quoting = "n\ttext\n1\t\"so it began\n2\tand ended\"\n";
  EXPECT_EQ(shown(quoting, "n", {.quotes = false}), "[[1], [2]]");
  EXPECT_EQ(shown(quoting, "n", {.quotes = true}), "[[1]]");
  EXPECT_TRUE(refuses([&] { read(quoting, "n"); }, {"line 2", "--quotes", "--no-quotes"}));
  EXPECT_TRUE(refuses([&] { read("1\n", "", {.separator = "ab"}); }, {"separator", "'ab'"}));
  EXPECT_TRUE(refuses([&] { read("1\n", "", {.decimal = ";"}); }, {"decimal", "';'"}));
}

TEST_F(Tables, ARowIsATotalOnlyIfItAddsUp) {
  EXPECT_EQ(read("grade,n\nGood,1\nAverage,2\nPoor,3\nAverage,2\n", "n").size(), 4);
  EXPECT_EQ(read("brand,n\nShell,1\nBP,2\nTotal,7\n", "n").size(), 3);
}

TEST_F(Tables, WhatIsAmbiguousOrWrongIsRefusedWithItsCause) {
  const struct {
    std::string text;
    std::string selection;
    std::vector<std::string> parts;
  } kCases[] = {
      {"a;b\n1,234;5\n", "", {"'1,234' on line 2", "thousands"}},
      {"a;b\n1.234;5\n", "", {"'1.234' on line 2", "thousands"}},
      {"a,b\n1.234,\"5,678\"\n", "", {"'5,678' on line 2", "thousands"}},
      {"a,b\n1.234,1\n\"5,678\",1\n", "", {"'5,678' on line 3", "thousands"}},
      {"a;b\n1.234;0,5\n", "a", {"'1.234' on line 2", "--decimal"}},
      {"a,b\n1.250,\"3,7\"\n", "", {"'1.250' on line 2", "--decimal"}},
      {"a,b\n1,2\n,\n5,6\n", "", {"line 3", "nothing"}},
      {"a\n1\n\n5\n", "", {"line 3", "nothing"}},
      {"\n1\n5\n", "", {"line 1", "nothing"}},
      {"0\n7.5\n9.5\n", "", {"line 1", "--header", "--no-header"}},
      {"0\n7\n9\n", "", {"line 1", "--header"}},
      {"2019,2020\n1,2\n", "", {"line 1", "--header"}},
      {"country,2019\nFR,2\n", "#2", {"line 1", "--header"}},
      {"400,410,420\n0.5,0.25,0.5\n", "", {"line 1", "--header"}},
      {"5kg\n6\n7\n", "", {"line 1", "--header"}},
      {"5,3,red\n4,3,blue\n", "-red", {"no header", "--header"}},
      {"a,b;c\nd,e;f\n", "", {"semicolons or by commas", "--separator"}},
      {"price\n1 234\n56\n7\n", "", {"'1 234' on line 2", "--separator"}},
      {"Source:,me\na,b\n1,2\n", "a", {"'a' is on line 2", "Delete"}},
      {"name,b\nx,1\ny,2\nSubtotal,3\nz,4\n", "b", {"'Subtotal' on line 4"}},
      {"name,b\nx,1\ny,2\nMean,1.5\n", "b", {"'Mean' on line 4"}},
      {"a;b\n1.5;1\n2;2,5\n", "", {"'1.5' on line 2", "'2,5' on line 3"}},
      {"height\n1,5\n2,5\n", "", {"line 1", "--decimal"}},
      {"a,b\n1,2\n1,234.5,6\n7,8\n", "", {"line 3", "3 cells", "quotes"}},
      {"a,b\n1,2\n3\n4,5\n", "a", {"line 3", "1 cell"}},
      {"1,2\n3,4,5\n6,7,8\n", "", {"line 1 has fewer cells"}},
      {"a,b\n\"x\ny\",2\nz,\n", "b", {"line 4", "nothing", "'b'"}},
      {"a\n1\n\"\"\n2\n", "", {"line 3", "nothing"}},
      {"a,b\n1,NaN\n", "", {"'NaN'", "finite"}},
      {"n/a\n1\n", "", {"line 1", "'n/a'"}},
      {"1,oops\n3,4\n", "", {"line 1", "header or a row of data"}},
      {"0,1,2\n4,5,6\n", "", {"header or a row of data", "--no-header"}},
      {",a,b\n0,1,2\n", "", {"column 1 has no name", "t.csv:-#1"}},
      {"a,b\ncm,kg\n1,2\n", "", {"line 2", "'cm'", "units"}},
      {"a,b\n1,2\n(3),4\n", "", {"line 3", "'(3)'", "isn't a number"}},
      {"a,b\n1,2\n1e999,4\n", "", {"line 3", "'1e999'"}},
      {"1 2 3\n4 5\n6 7 8\n", "", {"line 2", "2 cells"}},
      {"name,b\nx,1\ny,2\nTotal,3\n", "b", {"'Total' on line 4", "Delete"}},
      {"a,b\n\"1,2\n3,4\n", "", {"line 2", "never closed"}},
      {"a,b\n\"x,2\n\"y\",4\n", "b", {"line 2", "after a closing quote"}},
      {"a,b\n", "", {"no rows"}},
      {" \n\n", "", {"empty"}},
      {"age,b\n1,2\n", "aeg", {"no column 'aeg'", "age, b"}},
      {"1,2\n", "age", {"no header", "#1 to #2"}},
      {"a,a\n1,2\n", "a", {"columns 1 and 2", "Rename"}},
      {"a,b\n1,2\n", "b..a", {"backwards"}},
      {"a,b\n1,2\n", "-a,-b", {"leaves none"}},
      {"\xff\xfe\x61\0\n\0\x31\0"s, "", {"UTF-16", "UTF-8"}},
      {"a" + std::string(1'000'000, ',') + "b\n", "", {"limit"}},
  };
  for (const auto& [text, selection, parts] : kCases) {
    EXPECT_TRUE(refuses([&] { read(text, selection); }, parts)) << text.substr(0, 80);
  }
}

TEST_F(Tables, TextKeepsItsQuotesAndLineBreaks) {
  const Table table(
      holding("text,category\r\n\"Is it \"\"free\"\", now?\r\nThanks\",fee\r\n plain; simple ,other\r\n"));
  EXPECT_EQ(table.column_names(), (std::vector<std::string>{"text", "category"}));
  EXPECT_EQ(table.row_count(), 2);
  EXPECT_EQ(table.texts({"text"}).lines, (std::vector<int64_t>{2, 4}));
  EXPECT_TRUE(refuses([&] { table.text("#1"); }, {"--header"}));
  EXPECT_EQ(table.text("Text"), (std::vector<std::string>{"Is it \"free\", now?\r\nThanks", "plain; simple"}));
}

TEST_F(Tables, RandomNumbersComeBackExactly) {
  HostRandom random({1, 2});
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Array values = random_floats({1 + random.below(9), 2 + random.below(4)}, seed, DType::Float64);
    const char separator = ",;\t"[seed % 3];
    std::string text;
    int64_t count = 0;
    for (const double value : values.values<double>()) {
      std::string cell = sprint("{}", value);
      if (separator != ',' && seed % 2 == 0) std::ranges::replace(cell, '.', ',');
      text += cell + (++count % values.shape()[1] == 0 ? '\n' : separator);
    }
    EXPECT_EQ(read(text), values) << text;
  }
}

TEST_F(Tables, MutationsNeverCrashTheReader) {
  for (const char* text :
       {"Title\n\nname,a,b\n\"x, \"\"y\"\"\",1.5,-2\nz,3e2,\"1,234.5\"\n", "a;b\r\n1,5;2\r\n3;4\r\n"}) {
    EXPECT_TRUE(survives_mutations(text, 2000, [](const std::string& path) {
      const Table table(path, {.verbose = 0});
      EXPECT_EQ(std::ssize(table.text(table.column_names().front())), table.row_count());
      table.numbers({"a..b"});
    }));
  }
  EXPECT_TRUE(
      survives_mutations("0,1\n2.5,3\n", 2000, [](const std::string& path) { read_array(path, {.verbose = 0}); }));
}

}  // namespace
}  // namespace tahr::testing
