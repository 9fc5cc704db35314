#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/io/base/summary.h"
#include "abic/io/store/report_files.h"
#include "abic/io/store/results_file.h"

namespace abic::cli {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string_view> FORMATS = {"pdf", "png"};
// The script's statuses.
constexpr int BAD_INPUT = 2;
constexpr int UNFIT_PYTHON = 3;
constexpr int UNWRITABLE = 4;
// A stand-in for a Python that is not installed, as pyenv has, ends with this.
constexpr int NOT_FOUND = 127;

fs::path program_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

// share/ is beside the program in a build, and beside bin/ in an install.
fs::path find_script() {
  const fs::path script = "share/abic/report/__main__.py";
  for (const fs::path& folder : {program_folder(), program_folder().parent_path()}) {
    if (fs::exists(folder / script)) return folder / script;
  }
  throw RunError("{} is missing; abic can be moved only together with its share folder",
                 (program_folder().parent_path() / script).string());
}

// The first that has the libraries draws. One beside abic is that of its package or environment.
std::vector<std::string> pythons() {
  if (const char* chosen = std::getenv("ABIC_PYTHON"); chosen != nullptr && *chosen != '\0') {
    return {chosen};
  }
  std::vector<std::string> all = {"python3", "/usr/bin/python3"};
  if (const fs::path own = program_folder() / "python3"; fs::exists(own)) {
    std::erase(all, own.string());
    all.insert(all.begin(), own);
  }
  return all;
}

struct Outcome {
  int status;
  // Why it failed. This comes through a pipe, since the disk may be full.
  std::string output;
};

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(descriptor, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), size);
  }
  return text;
}

Outcome run_process(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw RunError("no pipe: {}", std::strerror(errno));
  const auto [from_child, to_us] = ends;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to_us, STDOUT_FILENO);
  pid_t child = 0;
  const bool has_started =
      posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(to_us);

  // Ctrl-C ends the child, and we stay to remove the scratch folder.
  const auto previous = std::signal(SIGINT, SIG_IGN);
  const std::string output(trimmed(read_to_end(from_child)));
  close(from_child);
  int status = 0;
  const bool has_ended = has_started && waitpid(child, &status, 0) == child;
  std::signal(SIGINT, previous);
  if (!has_started) return {NOT_FOUND, ""};
  if (has_ended && WIFEXITED(status)) return {WEXITSTATUS(status), output};
  throw RunError("the drawing was stopped: {}", strsignal(WTERMSIG(status)));
}

void draw(const fs::path& results, const fs::path& page, const fs::path& scratch,
          std::string_view format, const std::string& target) {
  const fs::path script = find_script();
  std::vector<std::string> causes;
  for (const std::string& python : pythons()) {
    auto [status, cause] =
        run_process({python, "-B", script, results, scratch, std::string(format), target});
    if (status == 0) return;
    if (status == NOT_FOUND) cause = "not found";
    if (cause.empty()) {
      cause = fmt::format("{} ended with status {}", python, status);
    } else if (status == BAD_INPUT) {
      throw InputError::at(results.string(), "{}", cause);
    }
    if (status == UNWRITABLE) throw RunError("{}: cannot be written: {}", page.string(), cause);
    if (status != UNFIT_PYTHON && status != NOT_FOUND) {
      throw RunError("{}: cannot be drawn: {}", results.string(), cause);
    }
    causes.push_back(fmt::format("{}: {}", python, cause));
  }
  throw RunError(
      "report needs a Python with matplotlib and h5py ({}); install python3-matplotlib and "
      "python3-h5py, or name such a Python in ABIC_PYTHON",
      fmt::join(causes, "; "));
}

void run_report(const Arguments& arguments, const api::Context& /*context*/) {
  const fs::path results = arguments.required_operand();
  const std::optional<std::string> folder = arguments.text("figures");
  const std::string_view format = FORMATS[arguments.choice("format", FORMATS).value_or(0)];
  if (arguments.has("format") && !folder) {
    throw InputError("--format needs --figures, the folder for the files");
  }
  const api::Output page = arguments.required_output();
  const io::OutputRequest request = {page.path, "report", page.overwrite, {results}};
  const std::string kind = io::kind_of_results(results);
  const io::ReportFiles files(request);
  draw(results, page.path, files.scratch(), folder ? format : "",
       arguments.text("target").value_or(""));
  const auto figures = folder ? files.publish_figures(*folder) : std::vector<std::string>();
  files.publish_page();
  if (arguments.has("json")) {
    return print_document(io::Document()
                              .add("output", page.path.string())
                              .add("kind", kind)
                              .add("figures", figures)
                              .add("notes", std::vector<std::string>()));
  }
  io::Summary summary;
  if (folder) summary.add_line(fmt::format("The figures and their data are in {}", *folder));
  summary.add_line(fmt::format("The report is {}", page.path.string()));
  print_text(summary.text());
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Draw any results file as one web page",
          .operand = "R.h5",
          .options = {{"output", "PAGE.html", "the page to write"},
                      {"figures", "FOLDER", "also write each figure there, and its data as CSV"},
                      {"format", "pdf|png", "of those figures; default pdf"},
                      {"target", "NAME", "draw this target or observable, not the first few"},
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic report paper.h5 --output paper.html --figures figures",
          .run = run_report};
}

}  // namespace abic::cli
