#include "abic/api/average.h"

#include <malloc.h>

#include <utility>

#include "abic/average/results.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/output_file.h"
#include "abic/io/jobs/average_job.h"
#include "abic/io/results/average_document.h"
#include "abic/runner/share.h"

namespace abic::api {
namespace {

constexpr Index MANY_MODELS = 5000;

// The analysis lies scattered among the freed parts of the job, and keeps their pages. A copy lies
// together, so that the rest can go back to the system.
void compact(average::Analysis& analysis) {
  analysis = average::Analysis(analysis);
  malloc_trim(0);
}

io::OutputRequest request_for(const AverageResult& result, const Output& output) {
  return {output.path, "average", output.overwrite, result.inputs};
}

void write(const AverageResult& result, const io::OutputFile& file) {
  file.write([&](const io::Hdf5Group& root) { io::write_document(root, result.document); });
}

// Validates the job's specs, and takes its data.
average::Task task_from(io::AverageJob& job, bool wants_figures) {
  const average::Points& points = job.data.points();
  average::Task task;
  task.wants_figures = wants_figures;
  task.analysis = average::analysis_of(std::exchange(job.analysis, {}), points);
  average::add_inputs(job.inputs, task.analysis, job.data.observations, job.log.notes);
  if (job.grid) {
    task.grid = average::grid_of(*job.grid, task.analysis, points);
    if (average::allows_grid_covariance(task.analysis.count_candidates(), task.grid.cols())) {
      task.covariances = average::CovariancesWanted::all;
    } else {
      job.log.notes.emplace_back("The grid is too large for the covariance of its points.");
    }
  } else if (wants_figures) {
    task.grid = average::default_grid(task.analysis, points);
  }
  task.observations = average::observations_of(job.data, task.analysis, job.log.notes);
  job.inputs.results.require_independent_of(task.observations, job.log.notes);
  job.data = {};
  job.inputs = {};
  return task;
}

}  // namespace

AverageResult average(io::JobValue job, const std::optional<Output>& output, const Context& context,
                      SavedLater saved_later) {
  AverageResult result;
  context.run([&] {
    const runner::Ranks& ranks = context.ranks;
    io::AverageJob stated;
    average::Task task;
    std::optional<io::OutputFile> file;
    std::string job_text;
    if (ranks.is_root()) {
      stated = io::read_average_job(job);
      if (!stated.finished) task = task_from(stated, output || saved_later == SavedLater::perhaps);
      result.inputs = stated.log.inputs_of(job);
      if (output) file.emplace(request_for(result, *output));
      // The tree of a job with very many models takes more memory than their fits.
      job_text = std::exchange(job, {}).source_text();
      if (std::ssize(task.analysis.models) > MANY_MODELS) compact(task.analysis);
    }

    auto results = std::make_shared<average::Results>();
    if (!ranks.any(stated.finished.has_value())) {
      runner::share(ranks, task);
      *results = average::average(ranks, std::move(task), stated.log.notes);
    } else if (ranks.is_root()) {
      *results =
          average::average(std::move(*stated.finished), stated.analysis.subset, stated.log.notes);
    }
    if (!ranks.is_root()) return;

    context.note(results->notes);
    const io::Shown functions = stated.grid ? io::Shown::everywhere : io::Shown::in_file;
    result.document = io::document_of(results, functions);
    io::Document labels;
    for (const auto& [name, label] : stated.labels) labels.add(name, label);
    if (!stated.labels.empty()) {
      result.document.add("labels", std::move(labels), io::Shown::in_file);
    }
    result.document.add("job", job_text, io::Shown::in_file);
    if (file) write(result, *file);
  });
  return result;
}

void save(const AverageResult& result, const Output& output) {
  write(result, io::OutputFile(request_for(result, output)));
}

}  // namespace abic::api
