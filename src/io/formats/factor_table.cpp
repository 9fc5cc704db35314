#include "abic/io/formats/factor_table.h"

#include <fmt/ranges.h>

#include <cmath>

#include "abic/core/text.h"
#include "abic/io/base/table.h"
#include "abic/nuclear/labels.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

const std::vector<std::string_view> COLUMNS = {"name",     "zaid",     "isomer",   "mt",
                                               "group",    "lower_eV", "upper_eV", "factor",
                                               "prior_sd", "sd",       "members"};
constexpr int LARGEST_ZAID = 999'999, LARGEST_ISOMER = 9, LARGEST_MT = 9999;

class FactorReader {
 public:
  explicit FactorReader(const JobValue& source) : table_(Table::read(source, COLUMNS)) {}

  nuclear::Factors read() && {
    std::vector<nuclear::Factor> rows;
    for (row_ = 0; row_ < table_.rows(); ++row_) {
      rows.push_back(factor());
      if (const auto column = table_.find_column("members")) read_members(rows.back(), *column);
    }
    return {std::move(rows), std::move(lumps_), [&](Index row) { return table_.place(row); }};
  }

 private:
  bool is_empty(Index column) const { return table_.text(row_, column).empty(); }

  int whole(Index column, int least, int most) const {
    const double value = table_.number(row_, column);
    if (value != std::floor(value) || value < least || value > most) {
      throw table_.error(row_, column,
                         fmt::format("must be a whole number from {} to {}", least, most));
    }
    return static_cast<int>(value);
  }

  nuclear::Factor factor() const {
    nuclear::Factor factor;
    auto& [nuclide, number] = factor.reaction;
    nuclide.zaid = whole(zaid_, 1, LARGEST_ZAID);
    if (isomer_ && !is_empty(*isomer_)) nuclide.isomer = whole(*isomer_, 0, LARGEST_ISOMER);
    number = whole(mt_, 0, LARGEST_MT);
    if (!is_empty(lower_)) factor.lower = table_.number(row_, lower_);
    if (!is_empty(upper_)) factor.upper = table_.number(row_, upper_);
    if (factor.lower < 0) throw table_.error(row_, lower_, "must not be negative");
    if (factor.upper <= factor.lower) throw table_.error(row_, upper_, "must be above lower_eV");
    factor.value = table_.number(row_, factor_);
    return factor;
  }

  void read_members(const nuclear::Factor& lump, Index column) {
    const auto& [nuclide, number] = lump.reaction;
    TextCursor words(table_.text(row_, column), "");
    for (std::string_view word = words.word(); !word.empty(); word = words.word()) {
      const double member = parse_number(word).value_or(0);
      if (!nuclear::is_lump(number) || member != std::floor(member) || member < 1 ||
          member > LARGEST_MT) {
        throw table_.error(row_, column,
                           "must hold the MTs of a lump (851 to 870), between blanks");
      }
      const nuclear::Reaction reaction{nuclide, static_cast<int>(member)};
      if (lumps_.emplace(reaction, number).first->second != number) {
        throw table_.error(row_, column, fmt::format("has MT {}, as another lump does", member));
      }
    }
  }

  Table table_;
  Index zaid_ = table_.column("zaid"), mt_ = table_.column("mt"), factor_ = table_.column("factor");
  Index lower_ = table_.column("lower_eV"), upper_ = table_.column("upper_eV");
  std::optional<Index> isomer_ = table_.find_column("isomer");
  Index row_ = 0;
  nuclear::Lumps lumps_;
};

}  // namespace

nuclear::Factors read_factors(const JobValue& source) {
  return FactorReader(source).read();
}

std::string factors_csv(const nuclear::AdjustedData& data) {
  const covariance::ParameterLabels& labels = data.labels;
  std::map<nuclear::Reaction, std::vector<int>> members;
  for (const auto& [member, lump] : nuclear::lumps_of(data.library)) {
    members[{member.nuclide, lump}].push_back(member.mt);
  }
  TableWriter table;
  for (const std::string_view column : COLUMNS) table.add_text(column);
  table.end_row();
  const double none = std::nan("");
  Index j = 0;
  for (const nuclear::Factor& factor : nuclear::factor_rows(data)) {
    table.add_text(labels.names.empty() ? nuclear::reaction_name_at(labels, j) : labels.names[j]);
    for (const auto* label : {&labels.zaid, &labels.isomer, &labels.mt, &labels.group}) {
      table.add_number(label->empty() ? none : static_cast<double>((*label)[j]));
    }
    const bool has_energies = std::isfinite(factor.upper);
    for (const double number :
         {has_energies ? factor.lower : none, has_energies ? factor.upper : none, factor.value,
          data.prior_sd[j], data.sd[j]}) {
      table.add_number(number);
    }
    table.add_text(fmt::format("{}", fmt::join(members[factor.reaction], " ")));
    table.end_row();
    ++j;
  }
  return table.text();
}

}  // namespace abic::io
