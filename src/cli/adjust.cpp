#include "abic/cli/adjust_tables.h"
#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/jobs/covariance_job.h"
#include "abic/io/results/adjustment_file.h"

namespace abic::cli {
namespace {

namespace fs = std::filesystem;

// The files of --csv, claimed before the work starts.
class CsvFolder {
 public:
  CsvFolder(const fs::path& folder, bool overwrite, const std::vector<fs::path>& inputs) {
    io::make_folder(folder);
    for (const std::string& name : io::ADJUSTMENT_TABLES) {
      const io::OutputClaim& claim =
          claims_.try_emplace(name, folder / (name + ".csv"), inputs).first->second;
      if (!overwrite) claim.require_vacant();
    }
  }

  void write(const std::map<std::string, std::string>& tables) const {
    for (const auto& [name, claim] : claims_) claim.replace_with_text(tables.at(name));
  }

 private:
  std::map<std::string, io::OutputClaim> claims_;
};

void run_adjust(const Arguments& arguments) {
  std::optional<io::JobValue> job_file;
  if (const auto path = arguments.operand()) job_file = io::JobValue::read(*path);
  io::CovarianceJob job = job_file ? io::read_covariance_job(*job_file) : io::CovarianceJob();
  if (const auto problem = arguments.text("problem")) job.problem = *problem;

  std::vector<fs::path> inputs = {job.problem.value_or(""), arguments.operand().value_or("")};
  std::optional<io::OutputFile> output;
  if (arguments.has("output")) output.emplace(arguments.output_request(inputs));
  const covariance::Problem problem = io::load_problem(job);
  const adjust::AdjustmentPlan plan =
      io::read_adjustment_plan(job, job_file ? job_file->find("adjust") : std::nullopt);
  std::optional<CsvFolder> csv;
  if (const auto folder = arguments.text("csv")) {
    csv.emplace(*folder, arguments.has("overwrite"), inputs);
  }

  adjust::Results results = adjust::adjust(problem, plan);
  if (output || csv) adjust::add_parameter_sds(results);
  const io::Json json = io::adjustment_json(results);
  if (output) {
    output->write([&](const io::Hdf5Group& file) {
      io::write_json(file, json);
      file.write("job", job_file ? job_file->source_text() : std::string());
      io::write_posterior(file, results);
    });
  }
  if (csv) csv->write(io::adjustment_tables(json, results.labels, results.parameters));
  arguments.has("json") ? print_json(json) : print_adjustment(json);
  for (const std::string& note : results.notes) print_note(note);
}

}  // namespace

Command adjust_command() {
  return {.name = "adjust",
          .summary = "Choose the method covariance by ABIC, and adjust to measured residuals",
          .operand = "[JOB]",
          .options = {{"problem", "FILE", "the problem file, in place of the job's"},
                      {"output", "FILE", "write the results and the adjusted parameters as HDF5"},
                      {"csv", "FOLDER", "write the tables as CSV files"},
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic adjust --problem problem.h5 --output adjusted.h5",
          .run_alone = run_adjust};
}

}  // namespace abic::cli
