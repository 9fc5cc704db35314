// What an export wrote and what it could not, as a Document. docs/export.md lists the keys.
#pragma once

#include <string>
#include <vector>

#include "abic/io/base/document.h"
#include "abic/io/formats/ace.h"
#include "abic/nuclear/losses.h"

namespace abic::io {

struct ExportedTable {
  std::string file;
  AceEntry entry;
};

struct ExportReport {
  std::vector<std::string> files;
  std::vector<std::string> target_names;
  std::vector<ExportedTable> tables;
  nuclear::Losses losses;
  // The reactions on the tape.
  std::vector<nuclear::Reaction> covariance_reactions;
  // The targets' adjusted sds, and those that the tape gives. Like the losses' lists, either may be
  // empty.
  Vector sd, exported_sd;
  std::vector<std::string> notes;
};

Document document_of(const ExportReport& report);
std::string export_summary(const View& results);

}  // namespace abic::io
