#include "abic/io/results/run_document.h"

#include <fmt/format.h>

#include "abic/core/memory.h"
#include "abic/io/base/summary.h"

namespace abic::io {

Document with_report(Document results, const runner::RunReport& report) {
  Document document = Document()
                          .add("samples", report.samples, Shown::in_json)
                          .add("resumed_from", report.resumed_from, Shown::in_json)
                          .merge(std::move(results))
                          .add("notes", report.notes)
                          .add("seconds", report.seconds, Shown::in_json);
  if (!report.timing) return document;
  const auto& [merges, checkpoints] = *report.timing;
  return document.add("timing",
                      Document()
                          .add("merges", merges.count)
                          .add("merge_seconds", merges.seconds)
                          .add("checkpoints", checkpoints.count)
                          .add("checkpoint_seconds", checkpoints.seconds),
                      Shown::in_json);
}

Document document_of(const runner::CostEstimate& estimate) {
  return Document()
      .add("samples", estimate.samples)
      .add("resumed_from", estimate.resumed_from)
      .add("pilot_samples", estimate.pilot_samples)
      .add("seconds_per_sample", estimate.seconds_per_sample)
      .add("core_hours", estimate.core_hours)
      .add("memory_bytes", estimate.memory_bytes)
      .add("root_bytes_per_rank", estimate.root_bytes_per_rank)
      .add("output_bytes", estimate.output_bytes)
      .add("notes", std::vector<std::string>());
}

std::string cost_summary(const runner::CostEstimate& estimate) {
  Summary summary;
  summary.add_line(fmt::format("The job is sound. Estimates from a pilot of {} samples:",
                               estimate.pilot_samples));
  TextTable table(
      {"samples", fmt::format("{}, of which {} are done", estimate.samples, estimate.resumed_from)},
      2);
  table.add_row(
      {"core-hours",
       fmt::format("{:.3g} ({} on one core, {:.3g} µs a sample)", estimate.core_hours,
                   duration_text(3600 * estimate.core_hours), 1e6 * estimate.seconds_per_sample)});
  table.add_row(
      {"memory", fmt::format("{} a rank; the root needs up to {} more for each rank",
                             bytes_text(static_cast<double>(estimate.memory_bytes)),
                             bytes_text(static_cast<double>(estimate.root_bytes_per_rank)))});
  table.add_row({"output", bytes_text(estimate.output_bytes) +
                               (estimate.keeps_samples ? ", and as much again at the end" : "")});
  summary.add_table(table);
  return summary.text();
}

}  // namespace abic::io
