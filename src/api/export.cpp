#include "abic/api/export.h"

#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/io/base/output_folder.h"
#include "abic/io/base/text_file.h"
#include "abic/io/formats/errorr_writer.h"
#include "abic/io/formats/factor_table.h"
#include "abic/io/jobs/export_job.h"
#include "abic/io/results/export_document.h"
#include "abic/io/store/adjusted_file.h"

namespace abic::api {
namespace {

namespace fs = std::filesystem;

const fs::path FACTORS = "factors.csv", TAPE = "covariance.errorr", XSDIR = "xsdir";

std::vector<fs::path> names_of_outputs(const io::ExportJob& job) {
  std::vector<fs::path> names;
  if (job.results) names.push_back(FACTORS);
  if (!job.nuclides.empty()) names.push_back(TAPE);
  if (!job.ace.empty()) names.push_back(XSDIR);
  for (const io::AceFile& file : job.ace) names.push_back(file.output);
  return names;
}

void export_ace(const std::vector<io::AceFile>& files, const nuclear::Factors& factors,
                const nuclear::AdjustedData* data, const io::OutputFolder& folder,
                io::ExportReport& report) {
  nuclear::AppliedFactors applied(factors);
  std::string xsdir = "directory\n";
  Stage stage({"ACE files", std::ssize(files)});
  for (Index i = 0; i < std::ssize(files); ++i) {
    const auto& [input, output] = files[i];
    io::AdjustedAce adjusted =
        io::adjust_ace(io::read_text_file(input, limits::DATA_FILE_BYTES), input.string(), factors);
    folder.write(output, adjusted.text);
    for (io::AceEntry& table : adjusted.tables) {
      if (table.nuclide) applied.add_table(*table.nuclide, std::exchange(table.achieved, {}));
      xsdir += io::xsdir_line(table, output.string());
      report.tables.push_back({output.string(), std::move(table)});
    }
    stage.reach(i + 1);
  }
  folder.write(XSDIR, xsdir);
  report.losses = nuclear::losses_of(applied, data);
  report.notes.insert(report.notes.end(), report.losses.notes.begin(), report.losses.notes.end());
}

void export_covariance(const io::ExportJob& job, const nuclear::AdjustedData& data,
                       const io::OutputFolder& folder, io::ExportReport& report) {
  const nuclear::CovarianceChoice choice = nuclear::choose_nuclides(data, job.nuclides);
  const Index groups = data.labels.group_boundaries.size() - 1;
  const double bytes = io::errorr_bytes(std::ssize(choice.reactions), groups);
  if (bytes > limits::DATA_FILE_BYTES) {
    throw InputError::at(data.place,
                         "a tape of {} reactions in {} groups would take {}, but import reads at "
                         "most {}; choose fewer nuclides",
                         choice.reactions.size(), groups, bytes_text(bytes),
                         bytes_text(limits::DATA_FILE_BYTES));
  }
  const nuclear::GroupCovariance adjusted = nuclear::adjusted_covariance(
      data, choice, io::read_posterior_factors(*job.results, data.shift.size(), choice.parameters));
  with_place(data.place, [&] {
    folder.write(TAPE, [&](std::ostream& tape) { io::write_errorr(tape, adjusted); });
  });
  report.covariance_reactions = adjusted.reactions;
  report.exported_sd = adjusted.target_sd;
  report.notes.insert(report.notes.end(), adjusted.notes.begin(), adjusted.notes.end());
}

io::ExportReport export_all(const io::ExportJob& job, const Output& output) {
  std::optional<nuclear::AdjustedData> data;
  std::optional<nuclear::Factors> factors;
  std::vector<fs::path> inputs = job.inputs;
  if (job.results) {
    data = io::read_adjusted_data(*job.results);
    if (!job.ace.empty() || !job.nuclides.empty()) factors = nuclear::factors_of(*data);
    for (fs::path& input : io::read_earlier_inputs(*job.results))
      inputs.push_back(std::move(input));
  } else {
    factors = io::read_factors(job.source);
  }
  const io::OutputFolder folder({output.path, "export", output.overwrite, inputs},
                                names_of_outputs(job));
  io::ExportReport report;
  report.notes = job.notes;
  if (data) {
    folder.write(FACTORS, io::factors_csv(*data));
    report.target_names = data->target_names;
    report.sd = data->target_sd;
  }
  if (!job.nuclides.empty()) export_covariance(job, data.value(), folder, report);
  if (!job.ace.empty()) {
    export_ace(job.ace, factors.value(), data ? &*data : nullptr, folder, report);
  }
  report.files = folder.publish();
  return report;
}

}  // namespace

io::Document export_data(const io::JobValue& job, const Output& folder, const Context& context) {
  io::Document document;
  context.run_on_root([&] {
    const io::ExportReport report = export_all(io::read_export_job(job), folder);
    document = io::document_of(report);
    context.note(report.notes);
  });
  return document;
}

}  // namespace abic::api
