#include "io/results/criticality_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace abic::io {
namespace {

constexpr double PERCENT = 100;
constexpr std::size_t SHOWN_EXPERIMENTS = 8;

Node criticality_node(const std::vector<adjust::Criticality>& targets) {
  using Row = adjust::Criticality;
  using adjust::Trend;
  const auto of_trend = [](auto Trend::*member) {
    return [member](const Row& row) { return row.trend.*member; };
  };
  return Columns(targets)
      .add("target", &Row::target)
      .add("bias_pcm", &Row::bias_pcm)
      .add("bias_sd_pcm", &Row::bias_sd_pcm)
      .add("confidence", &Row::confidence)
      .add("coverage_factor", &Row::coverage_factor)
      .add("margin", &Row::margin)
      .add("limit", &Row::limit)
      .add("calculated", &Row::calculated)
      .add("headroom_pcm", &Row::headroom_pcm)
      .add("largest_ck", of_trend(&Trend::largest_ck))
      .add("trend_experiments", of_trend(&Trend::experiments))
      .add("trend_c_over_e", of_trend(&Trend::value))
      .add("trend_sd", of_trend(&Trend::sd))
      .add("trend_slope", of_trend(&Trend::slope))
      .add("trend_slope_sd", of_trend(&Trend::slope_sd))
      .add("trend_covariance", of_trend(&Trend::covariance))
      .add("trend_chi2", of_trend(&Trend::chi2))
      .node();
}

Node worth_node(const std::vector<adjust::Worth>& ranking) {
  using Row = adjust::Worth;
  return Columns(ranking)
      .add("target", &Row::target)
      .add("experiment", &Row::experiment)
      .add("status", [](const Row& row) { return row.is_planned ? "planned" : "used"; })
      .add("sd_without", &Row::sd_without)
      .add("sd_with", &Row::sd_with)
      .add("variance_removed", &Row::variance_removed)
      .node();
}

Document comparison_document(const adjust::Comparison& comparison) {
  using Score = adjust::LibraryScore;
  using Model = adjust::LibraryModel;
  using Target = adjust::LibraryTarget;
  return Document()
      .add("libraries", Columns(comparison.libraries)
                            .add("name", &Score::name)
                            .add("model", &Score::model)
                            .add("abic", &Score::abic)
                            .add("weight", &Score::weight))
      .add("library_models", Columns(comparison.models)
                                 .add("library", &Model::library)
                                 .add("model", &Model::model)
                                 .add("abic", &Model::abic)
                                 .add("weight", &Model::weight)
                                 .add("chi2", &Model::chi2)
                                 .add("p_value", &Model::p_value))
      .add("library_targets", Columns(comparison.targets)
                                  .add("library", &Target::library)
                                  .add("target", &Target::target)
                                  .add("adopted", &Target::adopted)
                                  .add("prior_sd", &Target::prior_sd)
                                  .add("shift", &Target::shift)
                                  .add("sd", &Target::sd)
                                  .add("predicted_shift", &Target::predicted_shift)
                                  .add("predicted_sd", &Target::predicted_sd)
                                  .add("limit", &Target::limit));
}

std::vector<View> records_of(const View& results, std::string_view key) {
  return results.has(key) ? results[key].items() : std::vector<View>();
}

bool has_limits(const View& results) {
  const std::vector<View> targets = records_of(results, "criticality");
  return !targets.empty() && !std::isnan(targets.front()["margin"].number());
}

// An average and the robust model have no χ².
bool adopts_one_model(const View& results) {
  return std::ranges::any_of(results["rows"].items(), [&](const View& row) {
    return row["name"].text() == results["adopted"].text() && !std::isnan(row["chi2"].number());
  });
}

}  // namespace

Document criticality_document(const adjust::Results& results) {
  return Document()
      .add("criticality", criticality_node(results.criticality))
      .add("worth", worth_node(results.worth))
      .merge(comparison_document(results.comparison));
}

void add_criticality(Summary& summary, const View& results) {
  const std::vector<View> targets = records_of(results, "criticality");
  summary.add_records(
      "Bias of k-eff, calculated less predicted; and the trend of C/E against c_k, at c_k = 1",
      targets,
      {{"target", "target"},
       {"bias pcm", "bias_pcm", "{:+.0f}"},
       {"sd", "bias_sd_pcm", "{:.0f}"},
       {"trend's C/E", "trend_c_over_e", "{:.5f}"},
       {"sd", "trend_sd", "{:.5f}"},
       {"experiments", "trend_experiments", "{}"},
       {"chi2", "trend_chi2", "{:.1f}"},
       {"largest c_k", "largest_ck", "{:.3f}"}});
  if (!has_limits(results)) return;
  const View first = targets.front();
  summary.add_records(
      fmt::format(
          "Upper subcritical limits at {:.10g}% confidence: 1 + min(bias, 0) - {:.3f} sd - {:g}",
          PERCENT * first["confidence"].number(), first["coverage_factor"].number(),
          first["margin"].number()),
      targets,
      {{"target", "target"},
       {"limit", "limit", "{:.5f}"},
       {"calculated", "calculated", "{:.5f}"},
       {"headroom pcm", "headroom_pcm", "{:+.0f}"}});
  summary.add_line(
      "A target with a negative headroom is above its limit. This is no licensed method.");
}

void add_libraries(Summary& summary, const View& results) {
  summary.add_records("Covariance libraries on the same experiments, with their best models",
                      records_of(results, "libraries"),
                      {{"library", "name"},
                       {"model", "model"},
                       {"ABIC", "abic", "{:.2f}"},
                       {"weight", "weight", "{:.3f}"}});
  std::vector<RecordColumn> columns = {{"library", "library"},
                                       {"target", "target"},
                                       {"sd before", "prior_sd", "{:.4f}", PERCENT},
                                       {"data's shift", "shift", "{:+.4f}", PERCENT},
                                       {"sd", "sd", "{:.4f}", PERCENT},
                                       {"predicted shift", "predicted_shift", "{:+.4f}", PERCENT},
                                       {"sd", "predicted_sd", "{:.4f}", PERCENT}};
  if (has_limits(results)) columns.push_back({"limit", "limit", "{:.5f}"});
  summary.add_records("Targets by library, in %", records_of(results, "library_targets"), columns);
}

void add_worth(Summary& summary, const View& results, const std::string& target) {
  std::vector<View> planned, used;
  for (const View& entry : records_of(results, "worth")) {
    if (entry["target"].text() != target) continue;
    (entry["status"].text() == "planned" ? planned : used).push_back(entry);
  }
  const std::vector<RecordColumn> columns = {
      {"experiment", "experiment"},
      {"sd without %", "sd_without", "{:.4f}", PERCENT},
      {"sd with %", "sd_with", "{:.4f}", PERCENT},
      {"variance removed %", "variance_removed", "{:.1f}", PERCENT}};
  summary.add_records(fmt::format("What each planned experiment would be worth to {}", target),
                      planned, columns, SHOWN_EXPERIMENTS);
  if (!planned.empty() && std::isnan(planned.back()["sd_with"].number())) {
    summary.add_line(
        "A dash is where the model does not say what method error the experiment has.");
  }
  summary.add_records(fmt::format("What each experiment in use is worth to {}", target), used,
                      columns, SHOWN_EXPERIMENTS);
  if (used.empty() || adopts_one_model(results)) return;
  summary.add_line(
      "These are estimates, which leave out what an experiment tells of the method error.");
}

}  // namespace abic::io
