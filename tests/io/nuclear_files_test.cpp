#include "abic/io/formats/nuclear_files.h"

#include <random>

#include "abic/io/base/number_table.h"
#include "abic/io/base/table.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/samples.h"
#include "abic/nuclear/assembly.h"
#include "support/helpers.h"

namespace abic::io {
namespace {

std::string example(const std::string& name) {
  return read_text_file(std::filesystem::path(ABIC_JOBS) / "criticality" / name, 1 << 20);
}

std::string mutated(std::string text, std::mt19937& random) {
  const std::vector<std::string> words = {
      "-1", "0", "9", "2147483647", "1e308", "nan", "\n", " ",  "[",  "]",
      "'",  "%", "=", ";",          ",",     "\"",  "#",  "\r", "\t", "-2147483648"};
  for (auto changes = 1 + random() % 3; changes > 0 && !text.empty(); --changes) {
    const std::size_t at = random() % text.size(), length = random() % 90;
    const std::string& word = words[random() % words.size()];
    const auto kind = random() % 8;
    if (kind == 0) text.resize(at);
    if (kind == 1) text.erase(at, length);
    if (kind == 2) text.insert(at, text.substr(random() % text.size(), length));
    if (kind == 3) text[at] = static_cast<char>(random());
    if (kind == 4) text.insert(at, word);
    if (kind >= 5) text.replace(at, word.size(), word);
  }
  return text;
}

// Anything but a result or a refusal fails the test, and under the sanitizers so does a bad read.
// ABIC_MUTATIONS sets a longer run.
template <class Read>
void expect_results_or_refusals(const std::string& name, Read read) {
  const char* wanted = std::getenv("ABIC_MUTATIONS");
  const int count = wanted == nullptr ? 1500 : std::stoi(wanted);
  const std::string text = example(name);
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < count; ++i) {
    const std::string message = refusal_of([&] { read(mutated(text, random)); });
    refused += message == "(not refused)" ? 0 : 1;
  }
  EXPECT_GT(refused, count / 10);
  EXPECT_LT(refused, count);
}

void assemble(const nuclear::Sensitivities& file, std::vector<nuclear::CovarianceSet> tape) {
  const auto library = std::make_shared<nuclear::CovarianceLibrary>(std::move(tape));
  nuclear::assemble_problem({nuclear::match(file, *library, {})}, library, 0.05, {})
      .prior->for_each_block(
          [](const covariance::PriorBlock& block) { EXPECT_TRUE(block.values.allFinite()); });
}

TEST(NuclearFiles, MutatedSensitivitiesAreReadOrRefused) {
  const auto tape = ERRORR.parse_covariances(example("covariances/u235.errorr"), "tape");
  expect_results_or_refusals("sensitivities/core.sdf", [&](const std::string& text) {
    assemble(SDF.parse_sensitivities(text, "file", ""), tape);
  });
  expect_results_or_refusals("sensitivities/thermal-3_sens0.m", [&](const std::string& text) {
    assemble(SERPENT.parse_sensitivities(text, "file", ""), tape);
  });
}

TEST(NuclearFiles, MutatedTapesAreReadOrRefused) {
  const nuclear::Sensitivities file =
      SDF.parse_sensitivities(example("sensitivities/core.sdf"), "file", "");
  expect_results_or_refusals("covariances/u235.errorr", [&](const std::string& text) {
    assemble(file, ERRORR.parse_covariances(text, "tape"));
  });
}

TEST(NuclearFiles, MutatedTablesAreReadOrRefused) {
  expect_results_or_refusals("benchmarks.csv", [&](const std::string& text) {
    const Table table = Table::read(ScratchFolder().write("t.csv", text), {"name", "measured"});
    for (Index row = 0; row < table.rows(); ++row) table.number(row, table.column("measured"));
  });
  expect_results_or_refusals("correlations.csv", [&](const std::string& text) {
    const ScratchFolder folder;
    EXPECT_TRUE(read_number_table(folder.write("t.csv", text)).values.allFinite());
    std::vector<std::string> notes;
    refusal_of([&] { parse_sample_table(text, "t.csv", {}, notes); });
  });
}

}  // namespace
}  // namespace abic::io
