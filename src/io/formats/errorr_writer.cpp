#include "abic/io/formats/errorr_writer.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <optional>
#include <set>
#include <utility>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/progress.h"
#include "abic/nuclear/identifiers.h"

namespace abic::io {
namespace {

using nuclear::Nuclide;
using nuclear::Reaction;

constexpr Index FIELD = 11, FIELDS = 6, CARD = 81;
constexpr int LAST_MAT = 9999, LAST_CARD_NUMBER = 99999;
// A spectrum has this much more than its reaction's MT, and is in files of its own.
constexpr int SPECTRUM = 1000;

// As " 1.234567-5", with a digit less for each further one in the exponent.
void append_real(std::string& fields, double value) {
  std::array<char, 32> text = {};
  for (int decimals = 6;; --decimals) {
    char* const end = std::to_chars(text.data(), text.data() + text.size(), std::abs(value),
                                    std::chars_format::scientific, decimals)
                          .ptr;
    const std::string_view mantissa(text.data(), decimals + 2);
    std::string_view exponent(mantissa.end() + 2, end);
    if (exponent.starts_with('0')) exponent.remove_prefix(1);
    const Index room = FIELD - 2 - std::ssize(mantissa) - std::ssize(exponent);
    if (room < 0) continue;
    fields.append(room, ' ').append(value < 0 ? "-" : " ").append(mantissa);
    fields.append(1, text[decimals + 3]).append(exponent);
    return;
  }
}

// ENDF's own numbers where it has them, so that they agree with the user's other tapes.
std::map<Nuclide, int> materials_of(const std::vector<Reaction>& reactions) {
  std::map<Nuclide, int> materials;
  std::set<int> taken;
  for (const Reaction& reaction : reactions) {
    taken.insert(materials[reaction.nuclide] = nuclear::mat_of(reaction.nuclide).value_or(0));
  }
  for (auto& [nuclide, mat] : materials) {
    for (int spare = LAST_MAT; mat == 0 && spare > 0; --spare) {
      if (nuclear::isomer_of(nuclide.zaid, spare) == nuclide.isomer && taken.insert(spare).second) {
        mat = spare;
      }
    }
    if (mat == 0 || nuclide.zaid < 1 || nuclide.zaid > 999'999) {
      throw InputError("a tape has no material number for {}", nuclear::nuclide_name(nuclide));
    }
  }
  return materials;
}

class TapeWriter {
 public:
  TapeWriter(std::ostream& tape, const nuclear::GroupCovariance& covariance)
      : tape_(tape), covariance_(covariance), materials_(materials_of(covariance.reactions)) {}

  void write() && {
    card(EXPORTED_LABEL);
    Stage stage({"nuclides", std::ssize(materials_)});
    Index done = 0;
    for (const auto& [nuclide, mat] : materials_) {
      write_material(nuclide, mat);
      stage.reach(++done);
    }
    mat_ = -1;
    card("");
  }

 private:
  void card(std::string_view fields) {
    number_ = mt_ != 0 ? number_ % (LAST_CARD_NUMBER - 1) + 1 : mf_ != 0 ? LAST_CARD_NUMBER : 0;
    tape_ << fmt::format("{:66}{:4}{:2}{:3}{:5}\n", fields, mat_, mf_, mt_, number_);
  }

  void header(double c1, Index l1, Index l2, Index n1, Index n2) {
    std::string fields;
    append_real(fields, c1);
    append_real(fields, 0);
    card(fields + fmt::format("{:11}{:11}{:11}{:11}", l1, l2, n1, n2));
  }

  void list(const double* values, Index count) {
    std::string fields;
    for (Index i = 0; i < count; ++i) {
      append_real(fields, values[i]);
      if ((i + 1) % FIELDS != 0 && i + 1 < count) continue;
      card(fields);
      fields.clear();
    }
  }

  // Ends the section that is open, and its file if this is another. An MF of 0 opens nothing.
  void begin(int mf, int mt) {
    if (mt_ != 0) {
      mt_ = 0;
      card("");
      if (std::exchange(mf_, 0) != mf) card("");
    }
    mf_ = mf;
    mt_ = mt % SPECTRUM;
    number_ = 0;
  }

  void write_material(const Nuclide& nuclide, int mat) {
    const Index groups = covariance_.groups();
    mat_ = mat;
    begin(1, 451);
    header(nuclide.zaid, 0, 0, -11, 0);
    header(0, groups, 0, groups + 1, 0);
    list(covariance_.boundaries.data(), groups + 1);
    for (const auto& [reaction, values] : covariance_.group_values) {
      if (reaction.nuclide != nuclide) continue;
      begin(reaction.mt > SPECTRUM ? 5 : 3, reaction.mt);
      header(nuclide.zaid, 0, 0, groups, 0);
      list(values.data(), groups);
    }
    // By MT: the position of a reaction, or none for a member of a lump.
    std::map<int, std::optional<Index>> sections;
    for (const auto& [member, lump] : covariance_.lumps) {
      if (member.nuclide == nuclide) sections[member.mt] = std::nullopt;
    }
    for (Index a = 0; a < std::ssize(covariance_.reactions); ++a) {
      if (covariance_.reactions[a].nuclide == nuclide) sections[covariance_.reactions[a].mt] = a;
    }
    for (const auto& [number, position] : sections) {
      begin(number > SPECTRUM ? 35 : 33, number);
      if (position) {
        write_section(*position);
      } else {
        header(nuclide.zaid, 0, covariance_.lumps.at({nuclide, number}), 0, 0);
      }
    }
    begin(0, 0);
    mat_ = 0;
    card("");
  }

  // A pair's block is in the section of its earlier reaction. ENDF has no place for that of a
  // spectrum with anything else, so it goes in the other's section, with the MT above 1000.
  void write_section(Index a) {
    const std::vector<Reaction>& reactions = covariance_.reactions;
    const bool is_spectrum = reactions[a].mt > SPECTRUM;
    std::vector<Index> partners = {a};
    for (Index b = 0; b < std::ssize(reactions); ++b) {
      const bool is_here = (reactions[b].mt > SPECTRUM) == is_spectrum ? b > a : !is_spectrum;
      if (is_here && !covariance_.block(a, b).isZero(0)) partners.push_back(b);
    }
    header(reactions[a].nuclide.zaid, 0, 0, 0, std::ssize(partners));
    for (const Index b : partners) {
      throw_if_stopped();
      const int mat = materials_.at(reactions[b].nuclide);
      header(0, mat == mat_ ? 0 : mat, reactions[b].mt - (is_spectrum ? SPECTRUM : 0), 0,
             covariance_.groups());
      write_rows(covariance_.block(a, b));
    }
  }

  // A row has no zeros at its ends. The last row ends the block, so it is always written.
  void write_rows(const MatrixView& block) {
    for (Index row = 0; row < block.rows(); ++row) {
      Index first = 0, last = block.cols() - 1;
      while (first < last && block(row, first) == 0) ++first;
      while (last > first && block(row, last) == 0) --last;
      if (block(row, first) == 0 && row + 1 < block.rows()) continue;
      header(0, last - first + 1, first + 1, last - first + 1, row + 1);
      list(block.row(row).data() + first, last - first + 1);
    }
  }

  std::ostream& tape_;
  const nuclear::GroupCovariance& covariance_;
  std::map<Nuclide, int> materials_;
  // These end each card. The label has the tape's number in place of a MAT.
  int mat_ = 1, mf_ = 0, mt_ = 0, number_ = 0;
};

}  // namespace

double errorr_bytes(Index reactions, Index groups) {
  const Index cards_in_row = 1 + (groups + FIELDS - 1) / FIELDS;
  const Index blocks = reactions * (reactions + 1) / 2;
  return static_cast<double>(blocks) * static_cast<double>((1 + groups * cards_in_row) * CARD);
}

void write_errorr(std::ostream& tape, const nuclear::GroupCovariance& covariance) {
  TapeWriter(tape, covariance).write();
}

}  // namespace abic::io
