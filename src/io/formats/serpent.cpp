// Serpent 2's sensitivity output, which is MATLAB text.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "abic/core/limits.h"
#include "abic/core/text.h"
#include "abic/io/formats/nuclear_files.h"
#include "io/formats/nuclear_text.h"

namespace abic::io {
namespace {

constexpr std::string_view K_EFF = "ADJ_PERT_KEFF_SENS";
constexpr std::string_view K_EFF_SUMS = "ADJ_PERT_KEFF_SENS_E_INT";

void skip_space_and_comments(TextCursor& text) {
  for (text.skip_space(); text.rest().starts_with('%'); text.skip_space()) text.line();
}

// What is between the brackets, which `text` has just opened. A comment or a name may hold a "]".
std::string_view array_body(TextCursor& text, std::string_view name) {
  const std::string_view start = text.rest();
  while (!text.at_end()) {
    const std::string_view line = text.line();
    const std::string_view code = line.substr(0, line.find('%'));
    const std::size_t last_quote = code.find('\'') == code.npos ? 0 : code.rfind('\'');
    if (const std::size_t close = code.find(']', last_quote); close != code.npos) {
      return {start.data(), code.data() + close};
    }
  }
  throw text.unexpected(text.rest(), fmt::format("the \"]\" of {}", name));
}

struct Perturbation {
  int mt = 0;
  // It holds several channels, of which `mt` is the main one.
  bool is_lump = false;
};

std::optional<Perturbation> perturbation_of(const std::string& name) {
  static const std::map<std::string, Perturbation> named = {
      {"total xs", {1}},           {"ela scatt xs", {2}},
      {"inl scatt xs", {4}},       {"nxn xs", {16, true}},
      {"capture xs", {102, true}}, {"fission xs", {18}},
      {"nubar total", {452}},      {"nubar delayed", {455}},
      {"nubar prompt", {456}},     {"chi total", {nuclear::mt::CHI}}};
  if (const auto found = named.find(name); found != named.end()) return found->second;
  if (name.size() > 6 && name.starts_with("mt ") && name.ends_with(" xs")) {
    if (const auto mt = whole_number(trimmed(name.substr(3, name.size() - 6)))) {
      return Perturbation{*mt};
    }
  }
  return std::nullopt;
}

class SerpentReader {
 public:
  SerpentReader(std::string_view text, const std::string& file) : text_(text, file) {
    result_.source = file;
  }

  nuclear::Sensitivities read() && {
    find_variables();
    require_k_eff();
    const std::vector<std::string> materials = names("SENS_MAT_LIST", "SENS_N_MAT");
    const std::vector<std::string> perturbations = names("SENS_PERT_LIST", "SENS_N_PERT");
    const std::vector<double> zais = numbers("SENS_ZAI_LIST", count("SENS_N_ZAI"));
    read_boundaries();
    const Index material = std::ranges::find(materials, "total") - materials.begin();
    if (material == std::ssize(materials)) {
      throw text_.error(variable("SENS_MAT_LIST"),
                        "no material is named total; run Serpent with \"sens pert matlist total\"");
    }
    const Index groups = result_.boundaries.size() - 1;
    const double profiles =
        1.0 * std::ssize(materials) * std::ssize(zais) * std::ssize(perturbations);
    values_ = numbers(K_EFF, 2 * profiles * static_cast<double>(groups));
    if (variables_.contains(K_EFF_SUMS)) sums_ = numbers(K_EFF_SUMS, 2 * profiles);

    for (Index i = 0; i < std::ssize(zais); ++i) {
      if (!(zais[i] >= 0 && zais[i] < 1e8) || zais[i] != std::floor(zais[i])) {
        throw text_.error(variable("SENS_ZAI_LIST"), fmt::format("{} is not a ZAI", zais[i]));
      }
      const int zai = static_cast<int>(zais[i]);
      // 0 and 1 are sums over nuclides.
      if (zai < 10) continue;
      add_nuclide({zai / 10, zai % 10}, perturbations,
                  (material * std::ssize(zais) + i) * std::ssize(perturbations));
    }
    if (result_.profiles.empty()) {
      throw text_.error(variable("SENS_ZAI_LIST"), "no profile is of one nuclide and one reaction");
    }
    result_.passed_over.assign(passed_over_.begin(), passed_over_.end());
    return std::move(result_);
  }

 private:
  // Keeps each "NAME = number" and "NAME = [...]".
  void find_variables() {
    for (skip_space_and_comments(text_); !text_.at_end(); skip_space_and_comments(text_)) {
      const std::string_view rest = text_.rest();
      const std::size_t equals = rest.find_first_of("=\n");
      if (equals == rest.npos || rest[equals] != '=') {
        throw text_.unexpected(text_.line(), "a line such as NAME = VALUE;");
      }
      const std::string_view name = trimmed(rest.substr(0, equals));
      text_.advance(equals + 1);
      text_.skip_space();
      if (text_.rest().starts_with('[')) {
        text_.advance(1);
        keep(name, array_body(text_, name));
        continue;
      }
      const std::string_view after = text_.rest();
      const std::size_t end = after.find_first_of(";\n");
      if (end == after.npos) throw text_.unexpected(after.substr(after.size()), "a \";\"");
      if (name.starts_with("SENS_N_")) keep(name, trimmed(after.substr(0, end)));
      text_.advance(end + 1);
    }
  }

  void keep(std::string_view name, std::string_view value) {
    if (!name.starts_with("SENS_") && !name.starts_with("ADJ_PERT_")) return;
    const bool is_new = variables_.emplace(name, value).second;
    if (!is_new && (name == K_EFF || name.starts_with("SENS_N_"))) {
      throw text_.error(name,
                        fmt::format("{} is given a second time; keep one run to a file", name));
    }
  }

  void require_k_eff() const {
    if (variables_.contains(K_EFF)) return;
    std::vector<std::string_view> others;
    for (const auto& [name, value] : variables_) {
      if (name.ends_with("_SENS")) others.push_back(name);
    }
    if (others.empty()) throw text_.unexpected(text_.rest(), K_EFF);
    throw text_.error(others.front(),
                      fmt::format("the file has no k-eff sensitivities ({}), only {}", K_EFF,
                                  fmt::join(others, ", ")));
  }

  std::string_view variable(std::string_view name) const {
    const auto found = variables_.find(name);
    if (found == variables_.end()) {
      throw text_.error(text_.rest(), fmt::format("{} is missing", name));
    }
    return found->second;
  }

  int count(std::string_view name) const {
    const auto value = whole_number(variable(name));
    if (!value || *value < 1) throw text_.unexpected(variable(name), name);
    return *value;
  }

  void require_size(std::string_view name, std::size_t size, double expected) const {
    if (static_cast<double>(size) == expected) return;
    throw text_.error(variable(name), fmt::format("{} has {} entries, but the SENS_N_ counts call "
                                                  "for {}",
                                                  name, size, expected));
  }

  std::vector<std::string> names(std::string_view name, std::string_view count_name) const {
    TextCursor body(variable(name), "");
    std::vector<std::string> result;
    for (skip_space_and_comments(body); !body.at_end(); skip_space_and_comments(body)) {
      const std::string_view rest = body.rest();
      const std::size_t close = rest.find('\'', 1);
      if (rest[0] != '\'' || close == rest.npos) {
        throw text_.unexpected(body.line(), "a name in quotes");
      }
      result.push_back(lower_case(trimmed(rest.substr(1, close - 1))));
      body.advance(close + 1);
    }
    require_size(name, result.size(), count(count_name));
    return result;
  }

  // They may be Inf or NaN, as the relative error of a zero is.
  std::vector<double> numbers(std::string_view name, double expected) const {
    TextCursor body(variable(name), "");
    std::vector<double> result;
    result.reserve(static_cast<std::size_t>(std::min(expected, 0.5 * std::ssize(body.rest()))));
    for (skip_space_and_comments(body); !body.at_end(); skip_space_and_comments(body)) {
      const std::string_view rest = body.rest();
      const char* const last = rest.data() + rest.size();
      const auto [end, error] = std::from_chars(rest.data(), last, result.emplace_back());
      if (error != std::errc() || (end != last && !TextCursor::is_space(*end) && *end != '%')) {
        throw text_.unexpected(body.word(), fmt::format("a number of {}", name));
      }
      body.advance(end - rest.data());
    }
    require_size(name, result.size(), expected);
    return result;
  }

  void read_boundaries() {
    const int groups = count("SENS_N_ENE");
    if (groups > limits::ENERGY_GROUPS) {
      throw text_.error(
          variable("SENS_N_ENE"),
          fmt::format("the number of groups is above {}, the limit", limits::ENERGY_GROUPS));
    }
    const std::vector<double> mev = numbers("SENS_E", groups + 1);
    Vector& energies = result_.boundaries = 1e6 * Vector::Map(mev.data(), groups + 1);
    if (!(energies[0] >= 0 &&
          (energies.tail(groups).array() > energies.head(groups).array()).all())) {
      throw text_.error(variable("SENS_E"), "the energy boundaries must rise from the lowest");
    }
  }

  Vector profile(Index index, const nuclear::Nuclide& nuclide, const std::string& name) {
    const Vector& energies = result_.boundaries;
    const Index groups = energies.size() - 1;
    Vector values =
        Eigen::Map<const Vector, 0, Eigen::InnerStride<2>>(&values_[2 * index * groups], groups);
    const auto damage = [&](std::string_view cause) {
      return text_.error(variable(K_EFF),
                         fmt::format("the profile \"{}\" of {} {}; the file is damaged", name,
                                     nuclear::nuclide_name(nuclide), cause));
    };
    if (!values.allFinite()) throw damage("is not finite");
    // Serpent's sums include events outside the grid, of which even a wide grid leaves a few.
    const double sum = sums_.empty() ? 0 : sums_[2 * index];
    if (sum == 0 || std::abs(values.sum() - sum) <= 1e-3 + 1e-2 * values.lpNorm<1>()) return values;
    if (energies[0] <= 1e-3 && energies[groups] >= 1.4e7) {
      throw damage(
          fmt::format("sums to {:.6g}, but {} gives {:.6g}", values.sum(), K_EFF_SUMS, sum));
    }
    passed_over_.insert("energies outside SENS_E");
    return values;
  }

  // A reaction that comes under two names is the same profile, and is taken once.
  void add_nuclide(const nuclear::Nuclide& nuclide, const std::vector<std::string>& names,
                   Index first) {
    const bool has_whole_chi = std::ranges::count(names, "chi total") > 0;
    nuclear::Profiles lumps;
    for (Index i = 0; i < std::ssize(names); ++i) {
      const Vector values = profile(first + i, nuclide, names[i]);
      if (const auto perturbation = perturbation_of(names[i])) {
        (perturbation->is_lump ? lumps : result_.profiles)
            .emplace(nuclear::Reaction{nuclide, perturbation->mt}, values);
      } else if (!values.isZero(0) && !(has_whole_chi && names[i].starts_with("chi "))) {
        passed_over_.insert(names[i]);
      }
    }
    for (const auto& [main, lump] : lumps) {
      result_.profiles.emplace(main, nuclear::rest_of_lump(lump, main, result_.profiles));
    }
  }

  TextCursor text_;
  std::map<std::string_view, std::string_view> variables_;
  // Each value is followed by its relative error.
  std::vector<double> values_;
  std::vector<double> sums_;
  std::set<std::string> passed_over_;
  nuclear::Sensitivities result_;
};

}  // namespace

nuclear::Sensitivities parse_serpent(std::string_view text, const std::string& file) {
  return SerpentReader(text, file).read();
}

}  // namespace abic::io
