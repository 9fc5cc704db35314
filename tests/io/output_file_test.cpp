#include "abic/io/base/output_file.h"

#include <sys/stat.h>

#include <set>

#include "abic/io/base/text_file.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Output : public testing::Test {
 protected:
  static void replace(const OutputClaim& claim, const std::string& text) {
    claim.replace([&](const fs::path& draft) { std::ofstream(draft) << text; });
  }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const fs::path& file : fs::directory_iterator(folder / "")) found.insert(file.filename());
    return found;
  }

  std::string text_of(const std::string& name) const { return read_text_file(folder / name, 1e6); }

  ScratchFolder folder;
  fs::path path = folder / "out";
};

TEST_F(Output, LeavesOneFileWithTheOldPermissions) {
  folder.write("out", "old");
  fs::permissions(path, fs::perms(0640));
  replace(OutputClaim(path, {}), "new");
  EXPECT_EQ(text_of("out"), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms(0640));
  EXPECT_THAT(names(), ElementsAre("out"));
}

TEST_F(Output, AFailedWriteLeavesTheOldFileAndNoDraft) {
  folder.write("out", "old");
  const auto fail = [](const fs::path& draft) {
    std::ofstream(draft) << "half";
    throw RunError("full");
  };
  EXPECT_THROW(OutputClaim(path, {}).replace(fail), RunError);
  EXPECT_EQ(text_of("out"), "old");
  EXPECT_THAT(names(), ElementsAre("out"));
}

TEST_F(Output, ClearsUpAfterAKilledRunButSparesOtherFiles) {
  for (const char* name : {"out.draft-0123abcd", "out.draft-my notes", "out.draft"}) {
    folder.write(name, "x");
  }
  folder.write("out.lock", "");
  replace(OutputClaim(path, {}), "new");
  EXPECT_THAT(names(), ElementsAre("out", "out.draft", "out.draft-my notes"));
}

TEST_F(Output, TwoRunsThatNoLockKeepsApartStillWriteWholeFiles) {
  const OutputClaim first(path, {});
  fs::remove(folder / "out.lock");
  const OutputClaim second(path, {});
  first.replace([&](const fs::path& draft) {
    std::ofstream stream(draft);
    stream << "first, " << std::flush;
    replace(second, "second");
    stream << "whole";
  });
  EXPECT_EQ(text_of("out"), "first, whole");
}

TEST_F(Output, WritesThroughALinkEvenToAFileThatIsNotThereYet) {
  fs::create_symlink("elsewhere", path);
  for (const char* text : {"first", "second"}) {
    replace(OutputClaim(path, {}), text);
    EXPECT_TRUE(fs::is_symlink(path));
    EXPECT_EQ(text_of("elsewhere"), text);
  }
}

TEST_F(Output, NeverReplacesAnInputUnderAnyName) {
  const fs::path input = folder.write("input", "data");
  fs::create_symlink(input, folder / "soft");
  fs::create_hard_link(input, folder / "hard");
  for (const char* name : {"input", "./input", "soft", "hard"}) {
    EXPECT_THAT(refusal_of([&] { OutputClaim(folder / name, {input}); }), HasSubstr("is an input"));
  }
}

TEST_F(Output, RefusesWhatCannotBeWrittenBeforeAnyWork) {
  mkfifo((folder / "pipe").c_str(), 0666);
  fs::create_symlink("loop", folder / "loop");
  fs::create_symlink("missing/../circle", folder / "circle");
  for (const std::string& name : std::vector<std::string>{"", "pipe", "loop", "circle",
                                                          "missing/out", std::string(250, 'x')}) {
    EXPECT_THAT(refusal_of([&] { OutputClaim(folder / name, {}); }), HasSubstr("cannot be written"))
        << name;
  }
  EXPECT_THAT(names(), ElementsAre("circle", "loop", "pipe"));
}

TEST_F(Output, ReplacesOnlyWhatTheSameCommandWrote) {
  const auto refusal = [&](const char* command, bool overwrite = false) {
    return refusal_of([&] { OutputFile({path, command, overwrite, {}}).write([](auto&) {}); });
  };
  folder.write("out", "");
  EXPECT_EQ(refusal("study"), "(not refused)");
  EXPECT_EQ(refusal("study"), "(not refused)");
  EXPECT_THAT(refusal("adjust"), HasSubstr("was not written by abic adjust"));
  folder.write("out", "my thesis");
  EXPECT_THAT(refusal("study"), HasSubstr("--overwrite"));
  EXPECT_EQ(text_of("out"), "my thesis");
  EXPECT_EQ(refusal("study", true), "(not refused)");
}

}  // namespace
}  // namespace abic::io
