#include "abic/io/results/prior_document.h"

#include <fmt/format.h>

#include <array>

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
constexpr std::size_t SHOWN_RECORDS = 12;
// With less, an sd of 5% would be under 1 pcm of k-eff.
constexpr double LEAST_SHOWN = 2e-4;

std::string fault_text(const nuclear::NamedBlock& block) {
  // In the order of covariance::BlockFault.
  constexpr std::array NAMES = {"negative variance", "covariance without variance",
                                "impossible correlations", "none of its own"};
  return NAMES.at(static_cast<std::size_t>(block.fault));
}

}  // namespace

Document document_of(const nuclear::PriorReview& review) {
  using Block = nuclear::NamedBlock;
  using Effect = nuclear::RepairEffect;
  Columns effects(review.effects);
  effects.add("target", &Effect::target);
  for (const auto& [key, member] : {std::pair("prior_sd", &nuclear::TargetOutcome::prior_sd),
                                    {"shift", &nuclear::TargetOutcome::shift},
                                    {"sd", &nuclear::TargetOutcome::sd}}) {
    const auto of = member;
    effects.add(std::string("given_") + key,
                [&](const Effect& effect) { return effect.given.*of; });
    effects.add(key, [&](const Effect& effect) { return effect.repaired.*of; });
  }
  return Document()
      .add("repaired_blocks", Columns(review.blocks)
                                  .add("first", &Block::first_name)
                                  .add("second", &Block::second_name)
                                  .add("fault", fault_text)
                                  .add("largest_correlation", &Block::largest_correlation)
                                  .add("largest_change", &Block::largest_change))
      .add("repair_effects", std::move(effects));
}

void add_repair(Summary& summary, const View& results) {
  if (!results.has("repaired_blocks")) return;
  summary.add_records("Blocks of M that the repair changes", results["repaired_blocks"].items(),
                      {{"reaction", "first"},
                       {"with", "second"},
                       {"fault", "fault"},
                       {"largest correlation", "largest_correlation", "{:.3g}"},
                       {"largest change", "largest_change", "{:.3g}"}},
                      SHOWN_RECORDS);
  summary.add_records("Effect of the repair, in %, under the stated Vm",
                      results["repair_effects"].items(),
                      {{"target", "target"},
                       {"prior sd as given", "given_prior_sd", "{:.4f}", PERCENT},
                       {"repaired", "prior_sd", "{:.4f}", PERCENT},
                       {"shift as given", "given_shift", "{:+.4f}", PERCENT},
                       {"repaired", "shift", "{:+.4f}", PERCENT},
                       {"sd as given", "given_sd", "{:.4f}", PERCENT},
                       {"repaired", "sd", "{:.4f}", PERCENT}},
                      SHOWN_RECORDS);
}

Node missing_node(const std::vector<covariance::MissingReaction>& missing) {
  using Row = covariance::MissingReaction;
  return Columns(missing)
      .add("name", &Row::name)
      .add("zaid", &Row::zaid)
      .add("isomer", &Row::isomer)
      .add("mt", &Row::mt)
      .add("sensitivity", &Row::sensitivity)
      .add("system", &Row::system)
      .add("assumed_sd", &Row::assumed_sd)
      .node();
}

void add_missing(Summary& summary, const View& results, std::size_t most) {
  if (!results.has("without_covariance")) return;
  const View missing = results["without_covariance"];
  std::vector<RecordColumn> columns = {{"reaction", "name"},
                                       {"largest in", "system"},
                                       {"zaid", "zaid", "{}"},
                                       {"MT", "mt", "{}"},
                                       {"sum of |sensitivity|", "sensitivity", "{:.3g}"}};
  if (!missing.empty() && missing[0].has("assumed_sd")) {
    columns.push_back({"assumed sd %", "assumed_sd", "{:.3g}", PERCENT});
  }
  std::vector<View> records = missing.items();
  const std::size_t small = std::erase_if(
      records, [](const View& record) { return record["sensitivity"].number() < LEAST_SHOWN; });
  summary.add_records("Sensitivities with no covariance, which add only an assumed uncertainty",
                      records, columns, most);
  if (small == 0) return;
  if (records.empty()) summary.add_line();
  summary.add_line(
      fmt::format("--json also lists {} with no covariance and a sensitivity below {:g}",
                  small == 1 ? "a reaction" : fmt::format("{} reactions", small), LEAST_SHOWN));
}

Node files_node(const std::vector<covariance::InputFile>& files) {
  using File = covariance::InputFile;
  return Columns(files).add("path", &File::path).add("sha256", &File::sha256).node();
}

}  // namespace abic::io
