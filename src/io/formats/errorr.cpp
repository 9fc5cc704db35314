// NJOY's ERRORR tape: ENDF cards of six fields, followed by MAT, MF and MT.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/formats/errorr_writer.h"
#include "abic/io/formats/nuclear_files.h"
#include "abic/nuclear/identifiers.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

constexpr std::size_t FIELD = 11;
constexpr std::size_t TAG_START = 6 * FIELD;
constexpr std::size_t TAG_WIDTH = 9;

struct Tag {
  int mat = 0;
  int mf = 0;
  int mt = 0;
};

struct Header {
  std::string_view card;
  double c1 = 0;
  int l1 = 0;
  int l2 = 0;
  int n1 = 0;
  int n2 = 0;
};

// Files 5 and 35 are of spectra, which must not be taken for their reactions' cross sections.
int reaction_of(int mf, int mt) {
  return mf == 5 || mf == 35 ? 1000 + mt : mt;
}

// A tape opens, after a label or none, with the header of MF 1, MT 451.
bool is_tape(std::string_view start) {
  TextCursor lines(start, "");
  for (int line = 1; line <= 4; ++line) {
    const std::string_view card = lines.line();
    if (card.size() < TAG_START + TAG_WIDTH || card.substr(TAG_START + 4, 5) != " 1451") continue;
    const bool has_mat = whole_number(trimmed(card.substr(TAG_START, 4))).has_value();
    if (has_mat && fortran_real(trimmed(card.substr(0, FIELD)))) return true;
  }
  return false;
}

class TapeReader {
 public:
  TapeReader(std::string_view text, const std::string& file) : text_(text, file), file_(file) {}

  std::vector<nuclear::CovarianceSet> read() && {
    bool expects_label = true;
    bool is_closed = false;
    while (!text_.at_end()) {
      next_card();
      if (trimmed(card_).empty()) continue;
      const bool is_label = expects_label && !tag_text(card_).ends_with(" 1451");
      if (expects_label) is_exported_ = card_.starts_with(EXPORTED_LABEL);
      expects_label = false;
      if (is_label) continue;
      const Tag tag = read_tag();
      expects_label = tag.mat < 0;
      is_closed = tag.mf == 0 && (tag.mat <= 0 || has_covariances_);
      if (tag.mt != 0) read_section(tag);
    }
    if (!is_closed || materials_.empty()) {
      throw text_.unexpected(text_.rest(), "the cards that end a material");
    }
    if (!has_covariances_) {
      throw text_.error(card_, "the tape's last material has no covariances (MF 33, 34 or 35)");
    }
    return std::move(materials_);
  }

 private:
  void next_card() {
    card_ = text_.line();
    ++line_;
  }

  static std::string_view tag_text(std::string_view card) {
    return card.substr(std::min(TAG_START, card.size()), TAG_WIDTH);
  }

  int integer(std::string_view field) const {
    const std::string_view word = trimmed(field);
    if (word.empty()) return 0;
    if (const auto value = whole_number(word)) return *value;
    throw text_.unexpected(word, "a whole number");
  }

  double real(Index position) const {
    const std::string_view word = trimmed(card_.substr(position * FIELD, FIELD));
    if (word.empty()) return 0;
    if (const auto value = fortran_real(word)) return *value;
    throw text_.unexpected(word, "a number");
  }

  Tag read_tag() const {
    const std::string_view tag = tag_text(card_);
    if (tag.size() < TAG_WIDTH) {
      throw text_.error(card_,
                        "this card is cut short: it lacks MAT, MF and MT in columns 67 to 75");
    }
    return {integer(tag.substr(0, 4)), integer(tag.substr(4, 2)), integer(tag.substr(6))};
  }

  void next_card_of_section() {
    do {
      if (text_.at_end()) throw text_.unexpected(text_.rest(), "the section's next card");
      next_card();
    } while (card_.empty());
    if (tag_text(card_) != section_) {
      read_tag();
      throw text_.error(card_, fmt::format("the section with MAT, MF and MT \"{}\" ends before all "
                                           "its values are given",
                                           section_));
    }
  }

  Header header() const {
    const auto at = [&](std::size_t i) { return integer(card_.substr(i * FIELD, FIELD)); };
    return {card_, real(0), at(2), at(3), at(4), at(5)};
  }

  Header next_header() {
    next_card_of_section();
    return header();
  }

  Vector list(Index size) {
    Vector values(size);
    for (Index i = 0; i < size; ++i) {
      if (i % 6 == 0) next_card_of_section();
      values[i] = real(i % 6);
    }
    return values;
  }

  bool section_goes_on() const {
    TextCursor ahead(text_.rest(), "");
    std::string_view card = ahead.line();
    while (card.empty() && !ahead.at_end()) card = ahead.line();
    return tag_text(card) == section_;
  }

  void read_section(const Tag& tag) {
    section_ = tag_text(card_);
    if (tag.mf == 1 && tag.mt == 451) {
      read_material(tag);
    } else if (materials_.empty() || mat_ != tag.mat) {
      throw text_.error(card_, fmt::format("MAT {} does not open with MF 1, MT 451", tag.mat));
    } else if (tag.mf == 3 || tag.mf == 5) {
      nuclear::CovarianceSet& material = materials_.back();
      if (header().n1 != material.groups()) {
        throw text_.unexpected(card_, "one value for each group");
      }
      material.group_values[{nuclide_, reaction_of(tag.mf, tag.mt)}] = list(material.groups());
    } else if (tag.mf == 31 || tag.mf == 33 || tag.mf == 35) {
      read_covariances(tag);
    } else if (tag.mf == 34) {
      read_angular_covariances(tag);
    } else {
      throw text_.error(card_,
                        fmt::format("MF {} is not read; only 31, 33, 34 and 35 are", tag.mf));
    }
    if (section_goes_on()) {
      throw text_.error(text_.rest(), "this card is one more than its section's counts call for");
    }
  }

  void read_material(const Tag& tag) {
    const Header head = header();
    if (head.n1 > -11) {
      throw text_.error(card_,
                        fmt::format("this is {}, not an ERRORR tape; NJOY's ERRORR module makes "
                                    "one",
                                    head.n1 == -1 ? "a GENDF file" : "an ENDF file"));
    }
    if (head.c1 < 1 || head.c1 > 1e6) throw text_.unexpected(card_, "a nuclide's ZA");
    mat_ = tag.mat;
    nuclide_.zaid = static_cast<int>(std::lround(head.c1));
    nuclide_.isomer = nuclear::isomer_of(nuclide_.zaid, mat_);
    nuclear::CovarianceSet& material = materials_.emplace_back();
    material.source = file_line(file_, line_);
    material.materials[mat_] = nuclide_;
    material.is_adjusted = is_exported_;
    if (is_exported_) material.is_absolute = false;
    has_covariances_ = false;
    pairs_.clear();

    const Header grid = next_header();
    if (grid.l1 < 1 || grid.n1 - 1L != grid.l1) {
      throw text_.unexpected(card_, "the number of groups");
    }
    if (grid.l1 > limits::COVARIANCE_GROUPS) {
      throw text_.error(card_, fmt::format("the number of groups is above {}, the limit",
                                           limits::COVARIANCE_GROUPS));
    }
    const Vector& energies = material.boundaries = list(grid.n1);
    if (energies[0] < 0 ||
        (energies.tail(grid.l1).array() <= energies.head(grid.l1).array()).any()) {
      throw text_.error(grid.card, "the energy boundaries must rise from the lowest");
    }
  }

  void read_covariances(const Tag& tag) {
    has_covariances_ = true;
    const Header section = header();
    if (section.n2 < 0) throw text_.unexpected(card_, "a number of blocks");
    const nuclear::Reaction reaction{nuclide_, reaction_of(tag.mf, tag.mt)};
    if (section.n2 == 0 && nuclear::is_lump(section.l2)) {
      materials_.back().lumps[reaction] = section.l2;
    }
    for (int i = 0; i < section.n2; ++i) {
      const Header head = next_header();
      nuclear::CovarianceBlock block{
          .rows = reaction,
          .columns = {nuclide_, reaction_of(tag.mf, std::clamp(head.l2, 0, 9999))},
          .bands = read_bands(head),
          .is_of_densities = tag.mf == 35};
      if (head.l1 != 0 && head.l1 != mat_) {
        block.columns.nuclide = {};
        block.column_mat = head.l1;
      }
      add_block(std::move(block), head);
    }
  }

  // NJOY puts the Legendre order where the number of blocks belongs, so only the section's end
  // tells how many there are. A block's L2 and N1 are its two orders, and the first is mu-bar.
  void read_angular_covariances(const Tag& tag) {
    has_covariances_ = true;
    const nuclear::Reaction reaction{nuclide_, tag.mt};
    while (section_goes_on()) {
      const Header head = next_header();
      nuclear::CovarianceBlock block{reaction, reaction, read_bands(head)};
      if (head.l2 <= 1 && head.n1 <= 1) {
        add_block(std::move(block), head);
      } else if (!block.bands.empty()) {
        materials_.back().passed_over.push_back(
            fmt::format("Legendre orders {} and {} (MF 34)", head.l2, head.n1));
      }
    }
  }

  // The rows of the block that `head` opens, less those that are zero.
  std::vector<nuclear::CovarianceBlock::Band> read_bands(const Header& head) {
    const Index groups = materials_.back().groups();
    if (head.n2 != groups) {
      throw text_.unexpected(card_, fmt::format("a block of {} groups", groups));
    }
    std::vector<nuclear::CovarianceBlock::Band> bands;
    for (Index row = 0; row < groups;) {
      const Header run = next_header();
      if (run.n2 <= row || run.n2 > groups || run.l2 < 1 || run.n1 < 0 ||
          run.l2 - 1L + run.n1 > groups) {
        throw text_.error(card_,
                          fmt::format("row {}, with {} values from column {}, is out of order "
                                      "or outside the {} groups",
                                      run.n2, run.n1, run.l2, groups));
      }
      row = run.n2;
      Vector values = list(run.n1);
      if (!values.isZero(0)) bands.push_back({row - 1, run.l2 - 1, std::move(values)});
    }
    return bands;
  }

  void add_block(nuclear::CovarianceBlock block, const Header& head) {
    if (block.bands.empty()) return;
    if (!pairs_.insert({block.rows.mt, block.column_mat, block.columns.mt}).second) {
      throw text_.error(head.card, fmt::format("MT {} with MT {} is given twice", block.rows.mt,
                                               block.columns.mt));
    }
    materials_.back().blocks.push_back(std::move(block));
  }

  TextCursor text_;
  std::string file_;
  std::string_view card_;
  Index line_ = 0;
  // The MAT, MF and MT that each card of the section repeats.
  std::string_view section_;
  std::vector<nuclear::CovarianceSet> materials_;
  bool is_exported_ = false;
  // The rest is of the material that is being read.
  int mat_ = 0;
  nuclear::Nuclide nuclide_;
  bool has_covariances_ = false;
  std::set<std::tuple<int, std::optional<int>, int>> pairs_;
};

std::vector<nuclear::CovarianceSet> parse_tape(std::string_view text, const std::string& file) {
  return TapeReader(text, file).read();
}

}  // namespace

const NuclearFormat ERRORR{
    .name = "NJOY ERRORR", .recognises = is_tape, .parse_covariances = parse_tape};

}  // namespace abic::io
