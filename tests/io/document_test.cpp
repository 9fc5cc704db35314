#include "abic/io/base/document.h"

#include "abic/io/base/document_forms.h"
#include "abic/io/base/hdf5.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

using testing::ElementsAre;

struct Member {
  std::string name;
  std::vector<std::int64_t> counts;
};

struct Row {
  std::string name;
  Vector theta;
  bool has_converged = false;
  std::string failure;
  std::vector<Member> members;
};

Document document_of(const std::vector<Row>& rows) {
  const auto members = [](const Row& row) {
    return Columns(row.members).add("name", &Member::name).add("counts", &Member::counts);
  };
  return Document()
      .add("seed", INT64_MAX)
      .add("a/b", Matrix::Identity(1, 2))
      .add("rows",
           Columns(rows)
               .add("name", &Row::name)
               .add("theta", &Row::theta)
               .add("converged", &Row::has_converged)
               .add("failure", &Row::failure)
               .optional()
               .add_computed_text("label", [](Index i) { return std::to_string(i); })
               .nest("place", Columns(positions(std::ssize(rows))).add("i", std::identity()))
               .add("members", members))
      .add("detail", std::vector<std::string>(), Shown::in_file);
}

const std::vector<Row> ROWS = {
    {"one", Eigen::Vector2d(1, NAN), true, "", {{"a", {1, 2}}, {"b", {}}}},
    {"two", Vector(), false, "diverged", {{"c", {3}}}}};

class StoredDocument : public testing::Test {
 protected:
  Hdf5File stored(const Document& document) const {
    Hdf5File file = Hdf5File::create(folder / "document.h5", "document.h5");
    write_document(file, document);
    file.write("other", std::string("no part of the document"));
    return file;
  }

  ScratchFolder folder;
};

TEST(Document, GivesListsOfRecordsAsJson) {
  EXPECT_EQ(json_text(document_of(ROWS)),
            R"({"seed":9223372036854775807,"a/b":[[1.0,0.0]],"rows":[)"
            R"({"name":"one","theta":[1.0,null],"converged":true,"label":"0","place":{"i":0},)"
            R"("members":[{"name":"a","counts":[1,2]},{"name":"b","counts":[]}]},)"
            R"({"name":"two","theta":[],"converged":false,"failure":"diverged","label":"1",)"
            R"("place":{"i":1},"members":[{"name":"c","counts":[3]}]}]})");
}

TEST(Document, GivesCsvThatStaysText) {
  const std::vector<Row> rows = {{"=1+1", {}, true, "", {}}};
  const Node table = Columns(rows).add("name", &Row::name).add("ok", &Row::has_converged).node();
  EXPECT_EQ(csv_text(table), "name,ok\n'=1+1,1\n");
}

TEST_F(StoredDocument, HasPaddedColumnsAndComesBackWhole) {
  const Hdf5File file = stored(document_of(ROWS));
  EXPECT_THAT(file.dataset("rows/members/counts").shape(), ElementsAre(2, 2, 2));
  EXPECT_THAT(file.dataset("rows/members/name").read_strings(), ElementsAre("a", "b", "c", ""));
  const Document read = read_document(file);
  EXPECT_EQ(json_text(read), json_text(document_of(ROWS)));
  EXPECT_TRUE(View(read).has("detail"));
}

TEST_F(StoredDocument, KeepsItsTypesWithNoRows) {
  const Hdf5File file = stored(document_of({}));
  EXPECT_TRUE(file.dataset("detail").holds_text());
  EXPECT_TRUE(file.dataset("rows/members/name").holds_text());
  EXPECT_TRUE(file.dataset("rows/members/counts").holds_integers());
  EXPECT_FALSE(file.dataset("rows/theta").holds_integers());
  EXPECT_TRUE(View(read_document(file).node())["rows"].empty());
}

}  // namespace
}  // namespace abic::io
