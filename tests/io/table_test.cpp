#include "abic/io/base/table.h"

#include "abic/io/base/cells.h"
#include "abic/io/base/job_value.h"
#include "abic/io/base/symmetric_matrix.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

NumberTable numbers_of(const std::string& text) {
  return read_number_table(ScratchFolder().write("t.csv", text));
}

Table table_of(const std::string& text) {
  return Table::read(ScratchFolder().write("t.csv", text), {"name", "measured_sd"});
}

TEST(NumberTable, EveryWayOfSavingGivesTheSameNumbers) {
  const Matrix expected{{1.5, -2, 3e-4}, {4, 0.25, 6}};
  for (const std::string text : {
           "1.5,-2,3e-4\n4,0.25,6",
           "\uFEFF1,5;-2;3E-4\r\n4;0,25;6\r\n",
           "1.5\t-2\t3D-4\r4\t.25\t6\r",
           "  1,5   \u22122 \t0,0003 \n\n  4 0,25 6\n",
           "\"1,5\",-2,3e-4\n4,\"0,25\",6\n",
           "1.5, -2, 3e-4,,\n,,,,\n4, 0.25, 6,,\n",
           "Run 5, second try\n\n# 3 columns\n1.5,-2,3e-4\n# a note\n4,0.25,6\n",
           "sep=;\n;;;\n;1.5;-2;3e-4\n;4;0.25;6\n",
           "a,b,c\n1.5,-2,3e-4\n4,0.25,6\n",
           ",0,1,2\n0,1.5,-2,3e-4\n1,4,0.25,6\n",
           "a b c\nfirst 1.5 -2 3e-4\nsecond 4 0.25 6\n",
       }) {
    const Matrix values = numbers_of(text).values;
    EXPECT_TRUE(values.rows() == 2 && values.cols() == 3 && values == expected) << text;
  }
}

TEST(Table, ASpreadsheetsSummaryRowIsNotTakenForData) {
  EXPECT_THAT(refusal_of([] { table_of("name,measured_sd\na,1\nb,2\nTotal:,3\n"); }),
              HasSubstr(":4: the last row, \"Total:\", looks like a summary"));
  EXPECT_THAT(refusal_of([] { numbers_of(",1,2\na,1,2\nb,3,4\nMEAN,2,3\n"); }),
              HasSubstr("summary"));
  EXPECT_EQ(numbers_of(",elastic,total\nelastic,2,1\ntotal,1,3\n").values.rows(), 2);
}

TEST(NumberTable, KeepsNamesAndLines) {
  const NumberTable table = numbers_of("title\nname,\"a,\n\"\"1\"\"\",b\nx,1,2\n\ny,3,4\n");
  EXPECT_THAT(table.column_names, ElementsAre("a,\n\"1\"", "b"));
  EXPECT_THAT(table.row_names, ElementsAre("x", "y"));
  EXPECT_THAT(table.lines, ElementsAre(4, 6));
}

TEST(NumberTable, NeverDropsARowThatMayBeData) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,x\n4,5,6\n7,8,9\n", "t.csv:1: column 3 must be a number"},
      {"1,2,3\nx,5,6\n7,8,9\n", "t.csv:2: column 1 must be a number"},
      {"1,2\n4,5,6\n7,8,9\n", "t.csv:1: has 2 cells"},
      {",a,b\na,nan,1\nb,1,2\n", "t.csv:2: column 2 holds no finite number"},
      {",a,b\na,1,\nb,1,2\nc,1,2", "t.csv:2: column 3 holds no finite number"},
      {"1,2,3\n4,,6\n", "t.csv:2: column 2 holds no finite number"},
      {"1,2,3\n4,nan,6\n", "t.csv:2: column 2 holds no finite number"},
      {"1,2,3\n#4,5,6\n", "t.csv:2: starts with #"},
      {"# 1,2,3\n4,5,6\n", "t.csv:1: is a comment that looks like"},
      {"1,234\t2.5\n3\t4\n", "t.csv:1: column 1 is 1,234, whose mark"},
      {"1.234;2,5\n3;4\n", "t.csv:1: column 1 is 1.234, whose mark"},
      {std::string("1\0,\0", 4), "not UTF-8"},
      {"a,1\nJ\xE9z,2\n", "t.csv:2: is not UTF-8"},
      {"", "no row of numbers"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(refusal_of([&] { numbers_of(entry.first); }), HasSubstr(entry.second));
  }
}

TEST(NumberTable, ReadsFortransExponents) {
  EXPECT_EQ(numbers_of("9.6-101 -1.5+120 2.5D-3 .5d+2\n").values,
            (Matrix{{9.6e-101, -1.5e120, 2.5e-3, 50}}));
  for (const char* text : {"96-101", "9.6-10", "9.6-1010", "9.6e1-101"}) {
    EXPECT_FALSE(cell_number(text)) << text;
  }
}

TEST(NumberTable, GapsKeepTheirPlaces) {
  const NumberTable table = parse_number_table("0,1,2,3\n#N/A,5,6,\n,-inf,7,\n", "t.csv");
  EXPECT_EQ(table.gaps_by_column(), (Gaps{{0, "t.csv:2: column 1 holds no finite number"},
                                          {1, "t.csv:3: column 2 holds no finite number"},
                                          {3, "t.csv:2: column 4 holds no finite number"}}));
  EXPECT_THAT(Vector(table.values.col(2)), ElementsAre(2, 6, 7));
}

TEST(NumberTable, ALostCellIsNoGap) {
  for (const char* text : {"1 2 3 \n4 6 \n7 8 9 \n", "1,2,3,\n4,6,\n7,8,9,\n"}) {
    EXPECT_THAT(refusal_of([&] { parse_number_table(text, "t.csv"); }),
                HasSubstr("t.csv:2: has 2 cells"));
  }
}

NamedMatrix symmetric_of(const std::string& text) {
  const ScratchFolder folder;
  folder.write("t.csv", text);
  return read_symmetric_matrix(JobValue::read(folder.write("job.toml", "m = 't.csv'")).at("m"));
}

TEST(SymmetricMatrix, EitherTriangleGivesTheWhole) {
  const Matrix expected{{4, -1, 0.5}, {-1, 9, 0}, {0.5, 0, 16}};
  for (const std::string text : {
           "4\n-1,9\n0.5,0,16",
           "4,,\n-1,9,\n0.5,0,16\n",
           "4,-1,0.5\n9,0\n16\n",
           "4;-1;0,5\n;9;0\n;;16\n",
           "Prior of 2024\n\n 4 -1 0.5\n    9   0\n       16\n",
           "4,nan,nan\n-1,9,nan\n0.5,0,16\n",
           "name,a,b,c\na,4,,\nb,-1,9,\nc,0.5,0,16\n",
           ",a,b,c\na,4,-1,0.5\nb,,9,0\nc,,,16\n",
           "a 4\nb -1 9\n# a note\nc 0.5 0 16\n",
           "a,b,c\n4,-1,0.5\n,9,0\n,,16\n",
           ",0,1,2\n0,4,,\n1,-1,9,\n2,0.5,0,16\n",
           ",c,B,a\na,0.5,-1,4\nb,0,9,-1\nc,16,0,0.5\n",
           ",a,b,c\n0,4,-1,0.5\n1,-1,9,0\n2,0.5,0,16\n",
       }) {
    const Matrix values = symmetric_of(text).values;
    EXPECT_TRUE(values.rows() == 3 && values == expected) << text;
  }
}

TEST(SymmetricMatrix, ADamagedOneIsNotTakenForATriangle) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"4,0,0\n-1,9,0\n0.5,0,16\n", "leave the other empty"},
      {"4,-1,1\n-1,9,0\n1,0\n", "t.csv:3: has 2 cells"},
      {"4,-1,\n-1,9,0\n1,0,16\n", "t.csv:1: column 3 holds no finite number"},
      {"4,x,1\n9,0\n16\n", "t.csv:1: column 2 must be a number"},
      {",a,b,c\na,x,,\nb,1,9,\nc,1,0,16\n", "t.csv:2: column 2 must be a number"},
      {"x\n-1,9\n1,0,16\n", "cells"},
      {"a,b,c\na,4\nc,1,9\nb,1,0,16\n", "another order"},
      {",a,b\na,1,0\nbb,0,1\n", "has no column named \"bb\""},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(refusal_of([&] { symmetric_of(entry.first); }), HasSubstr(entry.second));
  }
}

TEST(Table, FindsItsHeaderAndColumns) {
  for (const std::string text :
       {"name,measured_sd\nA b,0.5\n", "# name measured_sd\n\"A b\" .5",
        "By name, 2024\r\n\r\nMeasured SD;NAME;;\r\n0,5;A b;;\r\n;;;\r\n"}) {
    const Table table = table_of(text);
    ASSERT_EQ(table.rows(), 1);
    EXPECT_EQ(table.text(0, table.column("name")), "A b");
    EXPECT_EQ(table.number(0, table.column("measured_sd")), 0.5);
  }
}

TEST(Table, NamesThePlaceOfAFault) {
  EXPECT_THAT(refusal_of([] { table_of("name,measured_sd\na,1\nb,x\n").number(1, 1); }),
              HasSubstr("t.csv:3: column 2 (measured_sd) must be a number"));
  EXPECT_THAT(refusal_of([] { table_of("name,measured_sd\na,0,5\n"); }),
              HasSubstr("t.csv:2: has 3 cells"));
  EXPECT_THAT(refusal_of([] { table_of("name,Name\na,b\n"); }), HasSubstr("two columns"));
  EXPECT_THAT(refusal_of([] { table_of("a,1\n"); }), HasSubstr("no header row"));
}

TEST(TableWriter, KeepsTextAsText) {
  TableWriter writer;
  for (const char* text : {"=1+1", " @a", "a,\"b\"", "plain"}) writer.add_text(text);
  writer.add_number(-0.1);
  writer.add_number(std::nan(""));
  writer.end_row();
  EXPECT_EQ(writer.text(), "'=1+1,' @a,\"a,\"\"b\"\"\",plain,-0.1,\n");
}

}  // namespace
}  // namespace abic::io
