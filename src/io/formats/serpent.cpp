// Serpent 2's sensitivity output. A response is one flat array over materials, nuclides,
// perturbations and groups, in which each value is followed by its relative error.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "abic/core/limits.h"
#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/io/formats/nuclear_files.h"
#include "io/formats/matlab_text.h"

namespace abic::io {
namespace {

constexpr std::string_view K_EFF = "KEFF";
// The text around a response's name in that of its array.
constexpr std::string_view RESPONSE_PREFIX = "ADJ_PERT_", RESPONSE_SUFFIX = "_SENS";
// The ZAI that stands for all nuclides, listed or not. 1 is the sum of those that are listed.
constexpr int ALL_NUCLIDES = 0;

struct Perturbation {
  // The end of the name of the variable that holds its position.
  std::string index_name;
  std::optional<int> mt = {};
  // It is a sum of several channels, of which `mt` is the main one.
  bool has_other_channels = false;
};

// The text between a prefix and a suffix, if `text` has both.
std::optional<std::string_view> between(std::string_view text, std::string_view prefix,
                                        std::string_view suffix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  if (!text.ends_with(suffix)) return std::nullopt;
  text.remove_suffix(suffix.size());
  return text;
}

Perturbation perturbation_of(const std::string& name) {
  namespace mt = nuclear::mt;
  static const std::map<std::string, Perturbation> named = {
      {"total xs", {"TOT_XS", mt::TOTAL}},
      {"ela scatt xs", {"ELA_XS", 2}},
      {"sab scatt xs", {"SAB_XS"}},
      {"inl scatt xs", {"INL_XS", mt::INELASTIC}},
      {"nxn xs", {"NXN_XS", mt::N_2N, true}},
      {"capture xs", {"CAPT_XS", mt::N_GAMMA, true}},
      {"fission xs", {"FISS_XS", mt::FISSION}},
      {"nubar total", {"NUBAR_TOT", mt::NU_TOTAL}},
      {"nubar prompt", {"NUBAR_PROMPT", mt::NU_PROMPT}},
      {"nubar delayed", {"NUBAR_DEL", mt::NU_DELAYED}},
      {"chi total", {"CHI_TOT", mt::CHI}},
      {"chi prompt", {"CHI_PROMPT", mt::CHI_PROMPT}},
      {"chi delayed", {"CHI_DEL", mt::CHI_DELAYED}}};
  const std::string lower = lower_case(name);
  if (named.contains(lower)) return named.at(lower);
  if (const auto number = whole_number(trimmed(between(lower, "mt ", " xs").value_or("")))) {
    return {fmt::format("MT_{}_XS", *number), number};
  }
  if (const auto order = between(lower, "ela leg mom ", ""))
    return {fmt::format("ELA_P{}", *order)};
  return {name};
}

bool is_serpent(std::string_view start) {
  const auto holds = [&](std::string_view part) { return start.find(part) != start.npos; };
  return holds("sens_n_mat") || holds("sens_n_zai") || holds("adj_pert_");
}

class SerpentReader {
 public:
  SerpentReader(std::string_view text, const std::string& file) : file_(text, file) {
    result_.source = file;
  }

  nuclear::Sensitivities read(const std::string& response) && {
    choose_response(response);
    const std::vector<std::string> materials = read_materials();
    const std::vector<int> zais = read_zais();
    const std::vector<std::string> perturbations = read_perturbations();
    read_boundaries();
    read_values(materials, std::ssize(zais) * std::ssize(perturbations));

    for (Index i = 0; i < std::ssize(zais); ++i) {
      if (zais[i] < 10) continue;
      add_nuclide({zais[i] / 10, zais[i] % 10}, perturbations, i * std::ssize(perturbations));
    }
    if (result_.profiles.empty()) {
      throw file_.error("SENS_ZAI_LIST", "no profile is of one nuclide and one reaction");
    }
    note_unlisted_nuclides(zais, perturbations);
    result_.passed_over.assign(passed_over_.begin(), passed_over_.end());
    return std::move(result_);
  }

 private:
  void choose_response(const std::string& wanted) {
    std::vector<std::string>& responses = result_.responses;
    for (const std::string_view variable : file_.names()) {
      const auto name = between(variable, RESPONSE_PREFIX, RESPONSE_SUFFIX);
      if (name) responses.emplace_back(*name);
    }
    if (responses.empty()) {
      throw file_.error("", "the file ends where ADJ_PERT_KEFF_SENS should be; it is cut short");
    }
    const auto position_of = [&](const std::string& name) {
      return match_names({name}, responses).positions.front();
    };
    Index position = position_of(wanted);
    if (position < 0 && nuclear::names_k_eff(wanted)) position = position_of(std::string(K_EFF));
    if (position < 0 && wanted.empty()) position = 0;
    // Serpent numbers the bins of a ratio's detectors even if they have only one.
    if (position < 0 && position_of(wanted + "_BIN_1") < 0) {
      position = position_of(wanted + "_BIN_0");
    }
    if (position < 0) {
      throw InputError::at(result_.source, "has no response \"{}\", only {}", wanted,
                           some_of(responses, 20));
    }
    result_.response = responses[position];
    array_ = fmt::format("{}{}{}", RESPONSE_PREFIX, result_.response, RESPONSE_SUFFIX);
    file_.require_once(array_);
  }

  int count(std::string_view name) const {
    file_.require_once(name);
    return file_.positive_integer(name);
  }

  void require_size(std::string_view name, std::size_t size, double expected) const {
    if (static_cast<double>(size) == expected) return;
    throw file_.error(name, fmt::format("{} has {} entries, but the SENS_N_ counts call for {}",
                                        name, size, expected));
  }

  std::vector<double> numbers(std::string_view name, double expected) const {
    std::vector<double> values = file_.numbers(name, expected);
    require_size(name, values.size(), expected);
    return values;
  }

  // The entries of SENS_<axis>_LIST in the order of the arrays. Serpent lists them in an order of
  // its own, and gives each one's position as iSENS_<axis>_<index name>. Those that have no such
  // variable fill the places that are left.
  template <class Entry, class IndexName>
  std::vector<Entry> in_array_order(std::string_view axis, const std::vector<Entry>& listed,
                                    const IndexName& index_name) const {
    require_size(fmt::format("SENS_{}_LIST", axis), listed.size(),
                 count(fmt::format("SENS_N_{}", axis)));
    std::vector<Entry> ordered(listed.size()), without_index;
    std::vector<bool> is_taken(listed.size());
    for (const Entry& entry : listed) {
      const std::string variable = fmt::format("iSENS_{}_{}", axis, index_name(entry));
      if (!file_.has(variable)) {
        without_index.push_back(entry);
        continue;
      }
      const int position = file_.positive_integer(variable) - 1;
      if (position >= std::ssize(listed) || is_taken[position]) {
        throw file_.error(variable, fmt::format("{} is {}, a place that is taken or is past the {} "
                                                "in the list; the file is damaged",
                                                variable, position + 1, listed.size()));
      }
      ordered[position] = entry;
      is_taken[position] = true;
    }
    auto next = without_index.begin();
    for (std::size_t position = 0; position < ordered.size(); ++position) {
      if (!is_taken[position]) ordered[position] = *next++;
    }
    return ordered;
  }

  std::vector<std::string> read_materials() const {
    return in_array_order("MAT", file_.texts("SENS_MAT_LIST"), [](const std::string& name) {
      if (name == "total") return std::string("TOT");
      return name == "sum" ? "SUM" : name;
    });
  }

  std::vector<int> read_zais() const {
    std::vector<int> listed;
    for (const double zai : file_.numbers("SENS_ZAI_LIST", 0)) {
      if (!(zai >= 0 && zai < 1e8) || zai != std::floor(zai)) {
        throw file_.error("SENS_ZAI_LIST", fmt::format("{} is not a ZAI", zai));
      }
      listed.push_back(static_cast<int>(zai));
    }
    return in_array_order("ZAI", listed, [](int zai) {
      if (zai == ALL_NUCLIDES) return std::string("TOT");
      return zai == 1 ? "SUM" : std::to_string(zai);
    });
  }

  std::vector<std::string> read_perturbations() const {
    std::vector<std::string> listed = file_.texts("SENS_PERT_LIST");
    // Serpent leaves the MTs above nu-bar's out of its list, though it counts and indexes them.
    constexpr int FIRST_UNLISTED = 600, LAST_UNLISTED = 999;
    const int size = count("SENS_N_PERT");
    for (int mt = FIRST_UNLISTED; mt <= LAST_UNLISTED && std::ssize(listed) < size; ++mt) {
      const std::string name = fmt::format("mt {} xs", mt);
      const bool has_index = file_.has("iSENS_PERT_" + perturbation_of(name).index_name);
      if (has_index && std::ranges::count(listed, name) == 0) listed.push_back(name);
    }
    return in_array_order("PERT", listed,
                          [](const std::string& name) { return perturbation_of(name).index_name; });
  }

  void read_boundaries() {
    const int groups = count("SENS_N_ENE");
    if (groups > limits::ENERGY_GROUPS) {
      throw file_.error("SENS_N_ENE", fmt::format("the number of groups is above {}, the limit",
                                                  limits::ENERGY_GROUPS));
    }
    const std::vector<double> mev = numbers("SENS_E", groups + 1);
    Vector& energies = result_.boundaries = 1e6 * Vector::Map(mev.data(), groups + 1);
    const bool do_rise = (energies.tail(groups).array() > energies.head(groups).array()).all();
    if (!(energies[0] >= 0 && do_rise)) {
      throw file_.error("SENS_E", "the energy boundaries must rise from the lowest");
    }
  }

  // The positions of the materials that make up the system. K-eff depends on all, but a shield's
  // response may well be asked for in a few.
  std::vector<Index> chosen_materials(const std::vector<std::string>& materials) {
    std::vector<Index> parts;
    std::optional<Index> sum;
    for (Index i = 0; i < std::ssize(materials); ++i) {
      const std::string name = lower_case(materials[i]);
      if (name == "total") return {i};
      if (name == "sum") {
        sum = i;
      } else {
        parts.push_back(i);
      }
    }
    if (result_.response == K_EFF) {
      throw file_.error("SENS_MAT_LIST",
                        "no material is named total; run Serpent with \"sens pert matlist total\"");
    }
    passed_over_.insert("materials outside SENS_MAT_LIST");
    return sum ? std::vector{*sum} : parts;
  }

  // An array's values without their errors, as `rows` by `columns`, added over the materials.
  Matrix system_values(const std::string& name, Index all_materials,
                       const std::vector<Index>& materials, Index rows, Index columns) const {
    const std::vector<double> pairs = numbers(name, 2.0 * all_materials * rows * columns);
    using Values = Eigen::Map<const Vector, 0, Eigen::InnerStride<2>>;
    const Index size = rows * columns;
    Matrix values = Matrix::Zero(rows, columns);
    for (const Index material : materials) {
      Vector::Map(values.data(), size) += Values(&pairs[2 * material * size], size);
    }
    return values;
  }

  void read_values(const std::vector<std::string>& materials, Index profiles) {
    const std::vector<Index> chosen = chosen_materials(materials);
    const Index groups = result_.boundaries.size() - 1;
    values_ = system_values(array_, std::ssize(materials), chosen, profiles, groups);
    sums_ = Vector::Zero(profiles);
    if (!file_.has(array_ + "_E_INT")) return;
    sums_ = system_values(array_ + "_E_INT", std::ssize(materials), chosen, profiles, 1);
  }

  Vector profile(Index row, const nuclear::Nuclide& nuclide, const std::string& name) {
    Vector values = values_.row(row);
    const auto damage = [&](std::string_view cause) {
      return file_.error(array_, fmt::format("the profile \"{}\" of {} {}; the file is damaged",
                                             name, nuclear::nuclide_name(nuclide), cause));
    };
    if (!values.allFinite()) throw damage("is not finite");
    // Serpent's sums include events outside the grid, of which even a wide grid leaves a few.
    const double sum = sums_[row];
    if (sum == 0 || std::abs(values.sum() - sum) <= 1e-3 + 1e-2 * values.lpNorm<1>()) return values;
    const Vector& energies = result_.boundaries;
    if (energies[0] <= 1e-3 && energies[values.size()] >= 1.4e7) {
      throw damage(
          fmt::format("sums to {:.6g}, but {}_E_INT gives {:.6g}", values.sum(), array_, sum));
    }
    passed_over_.insert("energies outside SENS_E");
    return values;
  }

  // A reaction that comes under two names is the same profile, and is taken once.
  void add_nuclide(const nuclear::Nuclide& nuclide, const std::vector<std::string>& names,
                   Index first_row) {
    nuclear::Profiles channel_sums;
    for (Index i = 0; i < std::ssize(names); ++i) {
      const Vector values = profile(first_row + i, nuclide, names[i]);
      const Perturbation perturbation = perturbation_of(names[i]);
      if (!perturbation.mt) {
        if (!values.isZero(0)) passed_over_.insert(lower_case(names[i]));
        continue;
      }
      nuclear::Profiles& kept = perturbation.has_other_channels ? channel_sums : result_.profiles;
      kept.emplace(nuclear::Reaction{nuclide, *perturbation.mt}, values);
    }
    for (const auto& [main, sum] : channel_sums) {
      result_.profiles.emplace(main, nuclear::rest_of_channels(sum, main, result_.profiles));
    }
  }

  // The total over all nuclides shows whether those that are listed make it up.
  void note_unlisted_nuclides(const std::vector<int>& zais,
                              const std::vector<std::string>& perturbations) {
    const Index all = std::ranges::find(zais, ALL_NUCLIDES) - zais.begin();
    if (all == std::ssize(zais)) return;
    const Index rows = std::ssize(perturbations);
    Matrix rest = values_.middleRows(all * rows, rows);
    const double size = rest.lpNorm<1>();
    for (Index i = 0; i < std::ssize(zais); ++i) {
      if (zais[i] >= 10) rest -= values_.middleRows(i * rows, rows);
    }
    if (rest.lpNorm<1>() > 1e-3 * size) passed_over_.insert("nuclides outside SENS_ZAI_LIST");
  }

  MatlabText file_;
  // The name of the response's array.
  std::string array_;
  // A row for each nuclide and perturbation: its groups, and the file's own sum of them or zero.
  Matrix values_;
  Vector sums_;
  std::set<std::string> passed_over_;
  nuclear::Sensitivities result_;
};

nuclear::Sensitivities parse_serpent(std::string_view text, const std::string& file,
                                     const std::string& response) {
  return SerpentReader(text, file).read(response);
}

}  // namespace

const NuclearFormat SERPENT{
    .name = "Serpent", .recognises = is_serpent, .parse_sensitivities = parse_serpent};

}  // namespace abic::io
