#include <fmt/format.h>

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "abic/core/memory.h"
#include "abic/covariance/synthetic.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/summary.h"
#include "abic/io/store/problem_file.h"

namespace abic::cli {
namespace {

// 320 GB on disk.
constexpr Index DENSE_PARAMETERS = 200'000;

covariance::SyntheticOptions read_options(const Arguments& arguments) {
  covariance::SyntheticOptions options;
  const auto read = [&](const char* name, Index most, Index& value) {
    value = arguments.integer(name, 1, most).value_or(value);
  };
  read("experiments", limits::EXPERIMENTS, options.experiments);
  read("parameters", arguments.has("dense") ? DENSE_PARAMETERS : limits::PARAMETERS,
       options.parameters);
  read("targets", limits::TARGETS, options.targets);
  options.seed = arguments.integer("seed", 0, INT64_MAX).value_or(options.seed);
  if ((options.experiments + options.targets) * options.parameters > limits::MATRIX_ENTRIES) {
    throw InputError("the sensitivities would pass the limit of {} entries",
                     limits::MATRIX_ENTRIES);
  }
  // The sensitivities, and Ve and Vm.
  const Index numbers = (options.experiments + options.targets) * options.parameters +
                        2 * options.experiments * options.experiments;
  require_memory(static_cast<double>(numbers) * sizeof(double), "this synthetic problem");
  return options;
}

void write_synthetic_problem(const covariance::SyntheticOptions& options, const api::Output& output,
                             bool is_dense) {
  const io::OutputFile claim({output.path, "synth", output.overwrite, {}});
  const covariance::Problem problem = covariance::make_synthetic_problem(options);
  claim.write([&](const io::Hdf5Group& file) {
    file.set_attribute("description", fmt::format("synthetic, from seed {}", options.seed));
    io::write_problem(file, problem, is_dense);
  });
}

void run_synth(const Arguments& arguments, const api::Context& context) {
  const covariance::SyntheticOptions options = read_options(arguments);
  const api::Output output = arguments.required_output();
  context.run([&] { write_synthetic_problem(options, output, arguments.has("dense")); });
  if (arguments.has("json")) {
    print_document(io::Document()
                       .add("output", output.path.string())
                       .add("experiments", options.experiments)
                       .add("parameters", options.parameters)
                       .add("targets", options.targets)
                       .add("seed", options.seed)
                       .add("notes", std::vector<std::string>()));
    return;
  }
  io::TextTable table({"synthetic problem", "experiments", "parameters", "targets", "seed"});
  table.add_row({output.path.string(), std::to_string(options.experiments),
                 std::to_string(options.parameters), std::to_string(options.targets),
                 std::to_string(options.seed)});
  io::Summary summary;
  summary.add_table(table);
  print_text(summary.text());
}

}  // namespace

Command synth_command() {
  return {.name = "synth",
          .summary = "Write a synthetic problem of any size",
          .operand = "",
          .options = {{"output", "P.h5", "the problem file to write"},
                      {"experiments", "R", "default 33"},
                      {"parameters", "N", "default 14230"},
                      {"targets", "T", "default 1"},
                      {"seed", "S",
                       "default 3, which with the default sizes gives the built-in problem"},
                      {"dense", "", "store M as one dataset, not as blocks"},
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic synth --experiments 100 --targets 3 --output problem.h5",
          .run = run_synth};
}

}  // namespace abic::cli
