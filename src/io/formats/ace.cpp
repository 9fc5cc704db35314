// The blocks of a table of incident neutrons. They have the names of the ACE format's manual.
#include "abic/io/formats/ace.h"

#include <algorithm>
#include <set>

#include "abic/core/interruption.h"
#include "abic/core/text.h"
#include "abic/io/base/file_stream.h"
#include "abic/nuclear/identifiers.h"
#include "io/formats/ace_table.h"

namespace abic::io {
namespace {

namespace mt = nuclear::mt;
using nuclear::CrossSection;
using nuclear::Curve;

constexpr double EV_IN_MEV = 1e6;

// Positions in NXS.
enum Count { LENGTH = 1, ZA, NES, NTR, NTRP = 6, NTYPE, STATE = 9 };
// Positions in JXS.
enum Block {
  ESZ = 1,
  NU,
  MTR,
  LSIG = 6,
  SIG,
  GPD = 12,
  MTRP,
  LSIGP,
  SIGP,
  FIS = 21,
  LUNR = 23,
  DNU,
  NTRO = 31,
  IXS
};
// Positions among the locators that each kind of charged particle has in IXS, and their number.
enum ParticleBlock { HPD = 0, MTRH, LSIGH = 3, SIGH, PARTICLE_BLOCKS = 10 };

std::optional<nuclear::Nuclide> nuclide_of(const AceTable& table) {
  const std::string suffix = lower_case(table.name.substr(table.name.find('.')));
  const std::string kind = suffix.substr(suffix.find_last_of(".0123456789") + 1);
  if (kind != "c" && kind != "nc" && kind != "d") return std::nullopt;
  // Libraries mark an isomer by millions before its ZA, or by hundreds more in its mass number.
  const int named = whole_number(table.name.substr(0, table.name.find('.'))).value_or(0);
  int zaid = static_cast<int>(table.nxs[ZA] % 1'000'000);
  if (zaid % 1000 >= 300) {
    while (zaid % 1000 >= std::max(100, 3 * (zaid / 1000))) zaid -= 100;
  }
  if (table.nxs[STATE] > 0) return {{zaid, static_cast<int>(table.nxs[STATE])}};
  for (const int isomer : {0, 1, 2}) {
    if (nuclear::mat_of({zaid, isomer}) == table.mat) return {{zaid, isomer}};
  }
  // MCNP's libraries give the ground state of Am-242 the name of an isomer.
  const bool is_marked = named >= 1'000'000 || named % 1000 >= 300;
  return {{zaid, is_marked && named != 95642 ? 1 : 0}};
}

class NeutronTable {
 public:
  NeutronTable(AceTable& ace, const nuclear::Nuclide& nuclide) : ace_(ace) {
    data_.nuclide = nuclide;
    read_cross_sections();
    read_productions();
    if (ace.jxs[LUNR] > 0) read_probability_tables(ace.jxs[LUNR]);
    read_nu_bar();
  }

  std::map<Index, double> adjust(const nuclear::Factors& factors) && {
    nuclear::TableChange change = nuclear::apply_factors(factors, data_);
    // From the last, so that the others stay where they are.
    for (auto place = nu_places_.rbegin(); place != nu_places_.rend(); ++place) {
      if (change.nu_bar.contains(place->mt)) write_nu_bar(*place, change.nu_bar.at(place->mt));
    }
    return std::move(change.achieved);
  }

 private:
  struct NuPlace {
    Index position, length;
    int mt;
  };

  int number_at(Index position) { return static_cast<int>(ace_.integer(position)); }

  std::vector<double> energies_at(Index position, Index count) {
    std::vector<double> energies;
    for (const double energy : ace_.reals(position, count)) energies.push_back(energy * EV_IN_MEV);
    if (count < 1 || energies.front() < 0 || energies.back() > 1e15 ||
        !std::ranges::is_sorted(energies)) {
      throw ace_.error(position, fmt::format("the energies from word {} do not rise", position));
    }
    return energies;
  }

  // The position of its first energy, the number of values, and those.
  CrossSection cross_section_at(Index position, int number) {
    const Index first = ace_.integer(position), count = ace_.integer(position + 1);
    if (first < 1 || first - 1 + count > ace_.nxs[NES]) {
      throw ace_.error(position, fmt::format("MT {} has {} values from energy {}, of {} energies",
                                             number, count, first, ace_.nxs[NES]));
    }
    return {number, first - 1, ace_.reals(position + 2, count)};
  }

  // Ranges of interpolation, energies and values. It moves `position` past them.
  Curve curve_at(Index& position) {
    const Index ranges = std::ssize(ace_.reals(position + 1, 2 * ace_.integer(position))) / 2;
    const Index first = position + 2 + 2 * ranges, count = ace_.integer(first - 1);
    const std::span<double> values = ace_.reals(first + count, count);
    Curve curve{energies_at(first, count), {values.begin(), values.end()}};
    for (Index range = 1; range <= ranges; ++range) {
      const Index last = range == ranges ? count : ace_.integer(position + range);
      curve.laws.resize(std::clamp(last - 1, std::ssize(curve.laws), count),
                        number_at(position + ranges + range));
    }
    position = first + 2 * count;
    return curve;
  }

  void read_cross_sections() {
    const auto& jxs = ace_.jxs;
    const Index points = ace_.nxs[NES];
    data_.energies = energies_at(jxs[ESZ], points);
    Index position = jxs[ESZ];
    for (const int number : {mt::TOTAL, mt::ALL_CAPTURE, 2}) {
      position += points;
      data_.cross_sections.push_back({number, 0, ace_.reals(position, points)});
    }
    std::set<Index> positions;
    for (Index i = 0; i < ace_.nxs[NTR]; ++i) {
      position = jxs[SIG] + ace_.integer(jxs[LSIG] + i) - 1;
      if (!positions.insert(position).second) {
        throw ace_.error(jxs[LSIG] + i, "two reactions have the same locator");
      }
      data_.cross_sections.push_back(cross_section_at(position, number_at(jxs[MTR] + i)));
    }
    // The total fission is often the very words of MT 18.
    if (jxs[FIS] > 0 && !positions.contains(jxs[FIS])) {
      data_.cross_sections.push_back(cross_section_at(jxs[FIS], mt::FISSION));
    }
  }

  nuclear::Production production_at(Index count, Index numbers, Index locators, Index block) {
    constexpr int CROSS_SECTION_FILE = 13;
    nuclear::Production production;
    for (Index i = 0; i < count; ++i) {
      Index position = block + ace_.integer(locators + i) - 1;
      if (ace_.integer(position) == CROSS_SECTION_FILE) {
        // A photon's number is 1000 times its reaction's, and then a count.
        const int number = number_at(numbers + i) / 1000;
        production.cross_sections.push_back(cross_section_at(position + 1, number));
      } else {
        const int number = number_at(position + 1);
        position += 2;
        production.yields.emplace_back(number, curve_at(position));
      }
    }
    return production;
  }

  void read_productions() {
    const auto& jxs = ace_.jxs;
    nuclear::Production photons = production_at(ace_.nxs[NTRP], jxs[MTRP], jxs[LSIGP], jxs[SIGP]);
    if (jxs[GPD] > 0) photons.total.values = ace_.reals(jxs[GPD], ace_.nxs[NES]);
    data_.productions.push_back(std::move(photons));
    for (Index kind = 0; kind < particle_kinds(); ++kind) {
      const auto at = [&](Index block) {
        return ace_.integer(jxs[IXS] + PARTICLE_BLOCKS * kind + block);
      };
      nuclear::Production particles =
          production_at(ace_.integer(jxs[NTRO] + kind), at(MTRH), at(LSIGH), at(SIGH));
      if (at(HPD) > 0) particles.total = cross_section_at(at(HPD), 0);
      data_.productions.push_back(std::move(particles));
    }
  }

  Index particle_kinds() const { return ace_.jxs[IXS] > 0 ? ace_.nxs[NTYPE] : 0; }

  void read_probability_tables(Index position) {
    const Index count = ace_.integer(position), bands = ace_.integer(position + 1);
    const bool are_factors = ace_.integer(position + 5) != 0;
    if (are_factors) return;
    Index next = position + 6 + count;
    for (const double energy : energies_at(position + 6, count)) {
      // The probabilities come before these, and the heating numbers after.
      const auto row = [&](Index i) { return ace_.reals(next + i * bands, bands); };
      data_.probability_tables.push_back({energy, row(1), row(2), row(3), row(4)});
      next += 6 * bands;
    }
  }

  void read_nu_bar(Index position, int number) {
    Index end = position + 1;
    if (const Index form = ace_.integer(position); form == 1) {
      const std::span<double> terms = ace_.reals(end + 1, ace_.integer(end));
      data_.nu_bar[number].coefficients = {terms.begin(), terms.end()};
      end += 1 + std::ssize(terms);
    } else if (form == 2) {
      data_.nu_bar[number] = curve_at(end);
    } else {
      throw ace_.error(position, fmt::format("nu-bar has the form {}, and not 1 or 2", form));
    }
    nu_places_.push_back({position, end - position, number});
  }

  void read_nu_bar() {
    const Index start = ace_.jxs[NU], delayed = ace_.jxs[DNU];
    if (start <= 0) return;
    if (const Index prompt_length = -ace_.integer(start); prompt_length > 0) {
      read_nu_bar(start + 1, mt::NU_PROMPT);
      read_nu_bar(start + 1 + prompt_length, mt::NU_TOTAL);
    } else {
      read_nu_bar(start, mt::NU_TOTAL);
    }
    if (delayed > 0) read_nu_bar(delayed, mt::NU_DELAYED);
    std::ranges::sort(nu_places_, {}, &NuPlace::position);
    for (std::size_t i = 1; i < nu_places_.size(); ++i) {
      if (nu_places_[i].position >= nu_places_[i - 1].position + nu_places_[i - 1].length) continue;
      throw ace_.error(nu_places_[i].position, "its tables of nu-bar overlap");
    }
  }

  // The blocks keep their order, since some codes take a block's length from the next locator.
  void write_nu_bar(const NuPlace& place, const Curve& curve) {
    std::vector<double> values;
    values.reserve(2 * curve.energies.size());
    for (const double energy : curve.energies) values.push_back(energy / EV_IN_MEV);
    values.insert(values.end(), curve.values.begin(), curve.values.end());
    const Index length = ace_.nxs[LENGTH];
    ace_.replace(place.position, place.length, {2, 0, std::ssize(curve.energies)}, values);
    const Index growth = ace_.nxs[LENGTH] - length;
    if (place.mt == mt::NU_PROMPT) {
      ace_.set_integer(place.position - 1, ace_.integer(place.position - 1) - growth);
    }
    // These are the only locators within XSS that count from its start.
    for (Index i = 0; i < PARTICLE_BLOCKS * particle_kinds(); ++i) {
      const Index locator = ace_.integer(ace_.jxs[IXS] + i);
      if (locator > place.position) ace_.set_integer(ace_.jxs[IXS] + i, locator + growth);
    }
  }

  AceTable& ace_;
  nuclear::PointwiseTable data_;
  std::vector<NuPlace> nu_places_;
};

}  // namespace

bool is_ace(const std::filesystem::path& path) {
  std::string start(200, '\0');
  start.resize(FileStream(path).read(start));
  TextCursor words(start, "");
  const auto points = std::ranges::count(words.word(), '.');
  // A version and a name, or a name, a mass and a temperature.
  if (points == 2) return std::ranges::count(words.word(), '.') == 1;
  return points == 1 && fortran_real(words.word()) && fortran_real(words.word());
}

AdjustedAce adjust_ace(std::string_view text, const std::string& file,
                       const nuclear::Factors& factors) {
  if (text.substr(0, 1000).find('\0') != text.npos) {
    throw InputError::at(file, "is not text; only ACE files of type 1, which are text, are read");
  }
  AdjustedAce adjusted;
  adjusted.text.reserve(text.size() + text.size() / 16);
  TextCursor cursor(text, file);
  Index line = 1;
  do {
    throw_if_stopped();
    AceTable table(cursor);
    AceEntry entry{.name = std::string(table.name),
                   .nuclide = nuclide_of(table),
                   .mass = table.mass,
                   .temperature = table.temperature};
    if (entry.nuclide && factors.has(*entry.nuclide)) {
      entry.achieved = NeutronTable(table, *entry.nuclide).adjust(factors);
    }
    const std::size_t start = adjusted.text.size();
    table.append_to(adjusted.text);
    const std::string_view written = std::string_view(adjusted.text).substr(start);
    entry.line = line + std::ranges::count(written.substr(0, written.find('.')), '\n');
    line += std::ranges::count(written, '\n');
    entry.length = table.nxs[LENGTH];
    entry.has_probability_tables = entry.nuclide && table.jxs[LUNR] > 0;
    entry.is_changed = table.is_changed();
    adjusted.tables.push_back(std::move(entry));
  } while (!trimmed(cursor.rest()).empty());
  adjusted.text += cursor.rest();
  return adjusted;
}

std::string xsdir_line(const AceEntry& table, const std::string& file) {
  return fmt::format("{} {:.6f} {} 0 1 {} {} 0 0 {:.4E}{}\n", table.name, table.mass, file,
                     table.line, table.length, table.temperature,
                     table.has_probability_tables ? " ptable" : "");
}

}  // namespace abic::io
