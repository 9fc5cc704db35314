#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/io/results/contents.h"

namespace abic::cli {
namespace {

void run_inspect(const Arguments& arguments, const api::Context& context) {
  const io::Document contents =
      io::describe_file(arguments.required_operand(), arguments.text("response").value_or(""));
  const io::View view(contents);
  if (arguments.has("json")) {
    print_document(view);
  } else {
    print_text(io::contents_summary(view));
  }
  context.note(view["notes"].texts());
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "Say what is in a sensitivity, covariance, CSV, problem or results file",
          .operand = "FILE",
          .options = {{"response", "NAME", "the response of a Serpent file to show"}, JSON_OPTION},
          .example = "abic inspect jobs/criticality/covariances/u235.errorr",
          .run = run_inspect};
}

}  // namespace abic::cli
