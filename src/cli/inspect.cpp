#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/cli/records.h"
#include "abic/io/results/contents.h"

namespace abic::cli {
namespace {

void print_contents(const io::Json& contents) {
  const auto print_list = [&](const char* key, const std::string& title,
                              const std::vector<RecordColumn>& columns) {
    if (contents.contains(key)) print_records(title, contents[key], columns);
  };
  print_facts(contents);
  print_list("profiles", "Profiles, summed over groups",
             {{"reaction", "name"},
              {"zaid", "zaid", "{}"},
              {"MT", "mt", "{}"},
              {"integral", "integral", "{:.5e}"}});
  print_list("materials", "Materials",
             {{"nuclide", "name"},
              {"MAT", "mat", "{}"},
              {"groups", "groups", "{}"},
              {"from eV", "low_energy", "{:g}"},
              {"to eV", "high_energy", "{:g}"}});
  print_list("blocks", "Blocks that are not zero",
             {{"rows", "name"}, {"columns", "name2"}, {"sum", "sum", "{:.5e}"}});
  print_list(
      "cross_material", "Blocks with materials that are not on this tape",
      {{"rows", "name"}, {"MAT", "mat2", "{}"}, {"MT", "mt2", "{}"}, {"sum", "sum", "{:.5e}"}});
  print_list("benchmarks", "Benchmarks",
             {{"name", "name"},
              {"group", "group"},
              {"sensitivity", "sensitivity"},
              {"measured", "measured", "{}"},
              {"sd", "measured_sd", "{}"},
              {"calculated", "calculated", "{}"},
              {"sd", "calculated_sd", "{}"},
              {"residual", "residual", "{}"}});
  print_list("datasets", "Datasets", {{"path", "path"}, {"shape", "shape"}, {"value", "value"}});
}

void run_inspect(const Arguments& arguments) {
  const io::Json contents = io::describe_file(arguments.required_operand());
  arguments.has("json") ? print_json(contents) : print_contents(contents);
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "Say what is in a sensitivity, covariance, CSV, problem or results file",
          .operand = "FILE",
          .options = {JSON_OPTION},
          .example = "abic inspect jobs/criticality/covariances/u235.errorr",
          .run_alone = run_inspect};
}

}  // namespace abic::cli
