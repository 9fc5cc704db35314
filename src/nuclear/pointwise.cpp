#include "abic/nuclear/pointwise.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "abic/core/interruption.h"

namespace abic::nuclear {
namespace {

constexpr int ELASTIC = 2, ANYTHING = 5, FIRST_CHANCE_FISSION = 19;
constexpr int FIRST_GAS = 203, HEATING = 301, DAMAGE = 444;

// Protons, deuterons, tritons, He-3 and alphas, in the order of their MTs.
constexpr std::string_view GASES = "pdtha";

// How many nuclei of a gas one reaction leaves, counting what remains of a light target.
double gas_yield(char gas, const Reaction& reaction) {
  static const std::map<int, std::string_view> emitted = {
      {11, "nnd"},  {16, "nn"},   {17, "nnn"},  {22, "na"},   {23, "naaa"}, {24, "nna"},
      {25, "nnna"}, {28, "np"},   {29, "naa"},  {30, "nnaa"}, {32, "nd"},   {33, "nt"},
      {34, "nh"},   {35, "ndaa"}, {36, "ntaa"}, {37, "nnnn"}, {41, "nnp"},  {42, "nnnp"},
      {44, "npp"},  {45, "npa"},  {102, ""},    {103, "p"},   {104, "d"},   {105, "t"},
      {106, "h"},   {107, "a"},   {108, "aa"},  {109, "aaa"}, {111, "pp"},  {112, "pa"},
      {113, "taa"}, {114, "daa"}, {115, "pd"},  {116, "pt"},  {117, "da"}};
  static const std::map<char, int> zaids = {{'n', 1},    {'p', 1001}, {'d', 1002},
                                            {'t', 1003}, {'h', 2003}, {'a', 2004}};
  constexpr int BERYLLIUM_8 = 4008;
  const auto particles = emitted.find(parent_of(reaction.mt).value_or(reaction.mt));
  if (particles == emitted.end()) return 0;
  int remains = reaction.nuclide.zaid + 1;
  for (const char particle : particles->second) remains -= zaids.at(particle);
  const int from_remains = remains == zaids.at(gas)               ? 1
                           : remains == BERYLLIUM_8 && gas == 'a' ? 2
                                                                  : 0;
  return static_cast<double>(std::ranges::count(particles->second, gas) + from_remains);
}

// A value that does not change keeps its bits, even where the evaluation is negative.
void set_value(double& value, double changed) {
  if (changed != value) value = std::max(changed, 0.0);
}

// A sum of cross sections at all energies, before and after the change.
struct Sum {
  Vector before, after;

  double ratio(Index point) const { return before[point] > 0 ? after[point] / before[point] : 1; }
};

class TableAdjuster {
 public:
  TableAdjuster(const Factors& factors, PointwiseTable& table) : factors_(factors), table_(table) {
    for (const CrossSection& reaction : table.cross_sections) {
      const bool is_new = listed_.emplace(reaction.mt, before_.size()).second;
      if (const auto whole = parent_of(reaction.mt); whole && is_new) divided_.insert(*whole);
      before_.emplace_back(reaction.values.begin(), reaction.values.end());
    }
  }

  TableChange run() && {
    // Each step needs the cross sections of those before it.
    for (const auto& [number, position] : listed_) {
      if (is_channel(number) && !divided_.contains(number)) scale_channel(position);
    }
    for (const auto& [number, position] : listed_) {
      if (divided_.contains(number)) follow_parts(table_.cross_sections[position]);
    }
    for (std::size_t i = 0; i < table_.cross_sections.size(); ++i) {
      CrossSection& other = table_.cross_sections[i];
      if (!is_channel(other.mt) || listed_.at(other.mt) != i) follow_channels(other);
    }
    for (Production& production : table_.productions) adjust_production(production);
    adjust_probability_tables();
    adjust_nu_bar();
    for (const auto& [row, means] : means_) {
      const double wanted = std::max(factors_.rows()[row].value, 0.0);
      change_.achieved[row] = means.first > 0 ? means.second / means.first : wanted;
    }
    return std::move(change_);
  }

 private:
  Steps steps_of(int number) const { return factors_.steps_of({table_.nuclide, number}); }

  // The same, for a reaction whose rows then count as having reached the table.
  Steps applied_steps_of(int number) {
    Steps steps = steps_of(number);
    for (const Index row : steps.rows) {
      if (row != Steps::NO_ROW) means_.try_emplace(row);
    }
    return steps;
  }

  void scale_channel(std::size_t position) {
    throw_if_stopped();
    const auto& [number, first, values] = table_.cross_sections[position];
    const Steps steps = applied_steps_of(number);
    const double* energies = table_.energies.data() + first;
    for (std::size_t i = 0; i < values.size(); ++i) {
      set_value(values[i], values[i] * steps.at(energies[i]));
    }
    const std::vector<double>& before = before_[position];
    std::size_t step = 0;
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      for (double low = energies[i], high = 0; low < energies[i + 1]; low = high) {
        while (steps.edges[step + 1] <= low) ++step;
        high = std::min(energies[i + 1], steps.edges[step + 1]);
        if (steps.rows[step] == Steps::NO_ROW) continue;
        const double middle = (low + high) / 2, lethargy = (high - low) / middle;
        const double share = (middle - energies[i]) / (energies[i + 1] - energies[i]);
        auto& [mean_before, mean_after] = means_[steps.rows[step]];
        mean_before += lethargy * std::lerp(before[i], before[i + 1], share);
        mean_after += lethargy * std::lerp(values[i], values[i + 1], share);
      }
    }
  }

  Sum zero_sum() const {
    const Vector zero = Vector::Zero(std::ssize(table_.energies));
    return {zero, zero};
  }

  Sum sum_of(const std::function<double(int)>& weight_of) const {
    Sum sum = zero_sum();
    for (const auto& [number, position] : listed_) {
      const double weight = weight_of(number);
      const CrossSection& term = table_.cross_sections[position];
      for (Index i = 0; weight != 0 && i < std::ssize(term.values); ++i) {
        sum.before[term.first + i] += weight * before_[position][i];
        sum.after[term.first + i] += weight * term.values[i];
      }
    }
    return sum;
  }

  // Where a table has a whole and its parts, NJOY's sums take the whole, but for inelastic levels.
  bool is_counted(int number) const {
    if (number == mt::INELASTIC) return !divided_.contains(number);
    const int whole = parent_of(number).value_or(mt::INELASTIC);
    return is_channel(number) && (whole == mt::INELASTIC || !listed_.contains(whole));
  }

  // The reaction with this MT, from the channels, whether or not the table lists it.
  const Sum& channels_of(int whole) {
    const auto weight_of = [&](int number) {
      if (is_channel(whole) && listed_.contains(whole)) return number == whole;
      return is_counted(number) && std::ranges::count(wholes_of(number), whole) > 0;
    };
    if (!sums_.contains(whole)) sums_.emplace(whole, sum_of(weight_of));
    return sums_.at(whole);
  }

  // Adds the change of its terms to a sum. What they leave of it gets the factors of MT `rest`.
  void follow(CrossSection& sum, const Sum& terms, int rest) const {
    const Steps steps = steps_of(rest);
    for (Index i = 0; i < std::ssize(sum.values); ++i) {
      const Index point = sum.first + i;
      const double factor = steps.at(table_.energies[point]);
      const double excess = terms.after[point] - factor * terms.before[point];
      set_value(sum.values[i], factor * sum.values[i] + excess);
    }
  }

  static void scale_like(CrossSection& scaled, const Sum& model) {
    for (Index i = 0; i < std::ssize(scaled.values); ++i) {
      set_value(scaled.values[i], scaled.values[i] * model.ratio(scaled.first + i));
    }
  }

  void follow_parts(CrossSection& whole) const {
    follow(whole, sum_of([&](int part) { return parent_of(part) == whole.mt; }), whole.mt);
  }

  void follow_channels(CrossSection& sum) {
    if (sum.mt >= FIRST_GAS && sum.mt < FIRST_GAS + std::ssize(GASES)) {
      const auto yield_of = [&](int number) {
        return is_counted(number) ? gas_yield(GASES[sum.mt - FIRST_GAS], {table_.nuclide, number})
                                  : 0;
      };
      follow(sum, sum_of(yield_of), ANYTHING);
    } else if (sum.mt == HEATING || sum.mt == DAMAGE) {
      // The table does not say what each reaction deposits, so a collision deposits what it did.
      scale_like(sum, channels_of(mt::TOTAL));
    } else if (is_sum(sum.mt) || is_channel(sum.mt)) {
      follow(sum, channels_of(sum.mt), sum.mt);
    }
  }

  void adjust_production(Production& production) {
    Sum terms = zero_sum();
    for (CrossSection& part : production.cross_sections) {
      const Eigen::Map<Vector> values(part.values.data(), std::ssize(part.values));
      terms.before.segment(part.first, values.size()) += values;
      scale_like(part, channels_of(part.mt));
      terms.after.segment(part.first, values.size()) += values;
    }
    for (const auto& [number, yield] : production.yields) {
      throw_if_stopped();
      const Sum& reaction = channels_of(number);
      const std::vector<double>& energies = table_.energies;
      const Index first =
          std::ranges::lower_bound(energies, yield.energies.front()) - energies.begin();
      for (Index i = first; i < std::ssize(energies) && energies[i] <= yield.energies.back(); ++i) {
        if (reaction.before[i] == 0) continue;
        const double particles = yield(energies[i]);
        terms.before[i] += particles * reaction.before[i];
        terms.after[i] += particles * reaction.after[i];
      }
    }
    follow(production.total, terms, mt::TOTAL);
  }

  void adjust_probability_tables() {
    if (table_.probability_tables.empty()) return;
    const Steps elastic = steps_of(ELASTIC), capture = steps_of(mt::N_GAMMA);
    const Steps fission =
        steps_of(listed_.contains(FIRST_CHANCE_FISSION) ? FIRST_CHANCE_FISSION : mt::FISSION);
    // A band's total also holds the smooth cross sections of the other reactions.
    const Sum others = sum_of([&](int number) {
      return is_counted(number) && number != ELASTIC && number != mt::N_GAMMA &&
             parent_of(number).value_or(number) != mt::FISSION;
    });
    const Curve others_before{table_.energies, {others.before.begin(), others.before.end()}};
    const Curve others_after{table_.energies, {others.after.begin(), others.after.end()}};
    for (const Bands& bands : table_.probability_tables) {
      for (std::size_t i = 0; i < bands.total.size(); ++i) {
        double before = others_before(bands.energy), after = others_after(bands.energy);
        for (const auto& [steps, value] : {std::pair(&elastic, &bands.elastic[i]),
                                           {&fission, &bands.fission[i]},
                                           {&capture, &bands.capture[i]}}) {
          before += *value;
          set_value(*value, *value * steps->at(bands.energy));
          after += *value;
        }
        // NJOY normalises the total by itself, so it is only near the sum, and stays as near.
        if (before > 0) set_value(bands.total[i], bands.total[i] * (after / before));
      }
    }
  }

  // The curves' points and the factors' jumps, within the table's energies.
  std::vector<double> points_of(const std::vector<const Curve*>& curves,
                                const std::vector<const Steps*>& factors) const {
    const double lowest = table_.energies.front(), highest = table_.energies.back();
    std::vector<double> points = {lowest, highest};
    for (const Curve* curve : curves) {
      points.insert(points.end(), curve->energies.begin(), curve->energies.end());
    }
    for (const Steps* steps : factors) {
      for (std::size_t i = 1; i < steps->values.size(); ++i) {
        if (steps->values[i] == steps->values[i - 1]) continue;
        for (const double side : {1 - HALF_JUMP, 1 + HALF_JUMP}) {
          points.push_back(std::clamp(steps->edges[i] * side, lowest, highest));
        }
      }
    }
    return points;
  }

  // Nu-bar has few points, so it gets new ones at the groups' edges.
  void adjust_nu_bar() {
    const std::map<int, Curve>& given = table_.nu_bar;
    for (const auto& entry : given) {
      const Curve& curve = entry.second;
      // The total is prompt plus delayed. Given alone, it is nearly all prompt.
      const bool is_total = entry.first == mt::NU_TOTAL;
      const bool has_parts = is_total && given.contains(mt::NU_PROMPT);
      const Curve& main = has_parts ? given.at(mt::NU_PROMPT) : curve;
      const Steps of_main = applied_steps_of(is_total ? mt::NU_PROMPT : entry.first);
      const Steps of_rest = has_parts ? applied_steps_of(mt::NU_DELAYED) : of_main;
      if (of_main.are_all_one() && of_rest.are_all_one()) continue;
      const auto adjusted = [&](double energy) {
        const double rest = curve(energy) - main(energy);
        return std::max(of_main.at(energy) * main(energy) + of_rest.at(energy) * rest, 0.0);
      };
      change_.nu_bar[entry.first] =
          tabulated(adjusted, points_of({&curve, &main}, {&of_main, &of_rest}));
    }
  }

  const Factors& factors_;
  PointwiseTable& table_;
  // The values of each of the table's cross sections, as they were.
  std::vector<std::vector<double>> before_;
  // The position of the first cross section with each MT.
  std::map<int, std::size_t> listed_;
  // The MTs whose parts are listed.
  std::set<int> divided_;
  std::map<int, Sum> sums_;
  // For each row that reached the table, the integrals over lethargy before and after.
  std::map<Index, std::pair<double, double>> means_;
  TableChange change_;
};

}  // namespace

TableChange apply_factors(const Factors& factors, PointwiseTable& table) {
  return TableAdjuster(factors, table).run();
}

}  // namespace abic::nuclear
