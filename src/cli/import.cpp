#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/cli/records.h"
#include "abic/io/jobs/import_job.h"
#include "abic/io/results/contents.h"
#include "abic/io/store/problem_file.h"

namespace abic::cli {
namespace {

io::Json uncovered_records(const io::Import& imported) {
  const covariance::Responses& responses = imported.problem.responses;
  const std::size_t experiments = responses.experiment_names.size();
  io::Json records = io::Json::array();
  for (const auto& [reaction, size, system] : imported.uncovered) {
    records.push_back(
        {{"name", nuclear::reaction_name(reaction)},
         {"zaid", reaction.nuclide.zaid},
         {"isomer", reaction.nuclide.isomer},
         {"mt", reaction.mt},
         {"sensitivity", size},
         {"system", system < experiments ? responses.experiment_names[system]
                                         : responses.target_names[system - experiments]}});
  }
  return records;
}

void run_import(const Arguments& arguments) {
  const io::JobValue job = io::JobValue::read(arguments.required_operand());
  arguments.required_text("output");
  const io::Import imported = io::import_problem(job);
  const io::Json uncovered = uncovered_records(imported);
  io::Json summary = io::describe_problem(imported.problem);
  io::OutputFile(arguments.output_request(imported.inputs)).write([&](const io::Hdf5Group& file) {
    io::write_problem(file, imported.problem);
    file.write("import/job", job.source_text());
    io::write_json(file.group("import"),
                   {{"without_covariance", uncovered}, {"notes", imported.notes}});
  });

  if (arguments.has("json")) {
    summary.update({{"without_covariance", uncovered}, {"notes", imported.notes}});
    print_json(summary);
  } else {
    print_facts(summary);
    print_records("Sensitivities with no covariance, which add no uncertainty", uncovered,
                  {{"reaction", "name"},
                   {"largest in", "system"},
                   {"zaid", "zaid", "{}"},
                   {"MT", "mt", "{}"},
                   {"sum of |sensitivity|", "sensitivity", "{:.3g}"}});
  }
  for (const std::string& note : imported.notes) print_note(note);
}

}  // namespace

Command import_command() {
  return {
      .name = "import",
      .summary = "Make a problem file of sensitivities, covariances and a table of benchmarks",
      .operand = "IMPORT.toml",
      .options = {{"output", "FILE", "the problem file to write"}, OVERWRITE_OPTION, JSON_OPTION},
      .example = "abic import jobs/criticality/import.toml --output problem.h5",
      .run_alone = run_import};
}

}  // namespace abic::cli
