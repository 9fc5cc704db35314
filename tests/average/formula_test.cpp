#include "abic/average/formula.h"

#include <fmt/format.h>

#include <numbers>
#include <random>

#include "abic/core/limits.h"
#include "support/helpers.h"

namespace abic::average {
namespace {

using testing::HasSubstr;

const std::vector<std::string> VARIABLES = {"x"};
const Scope SCOPE = {.variables = VARIABLES, .parameters = {"a", "b", "c"}};

// A formula in a, b and c at some x, with its derivatives. The higher ones are along `direction`.
struct Expansion {
  Expansion(const std::string& text, const Vector& parameters, const Vector& x,
            const Vector& direction = Vector::Ones(3)) {
    const FormulaText source = {text, "job.toml:3"};
    const Formula formula(std::vector<Piece>{{&source}}, SCOPE);
    Evaluator evaluator;
    evaluator.bind(formula, Matrix(x.transpose()));
    values = evaluator.values(parameters);
    first = evaluator.jacobian();
    second = evaluator.second_derivatives({direction.data(), 3});
    third = evaluator.third_derivatives();
  }

  Matrix values, first, second, third;
};

Expansion at(const std::string& text, double x) {
  return {text, Eigen::Vector3d(2, 3, 5), Vector::Constant(1, x)};
}

double value_of(const std::string& text, double x = 7) {
  return at(text, x).values(0, 0);
}

std::string refusal_for(const std::string& text) {
  return refusal_of([&] { value_of(text); });
}

TEST(Formula, FollowsPythonsPrecedence) {
  const std::pair<const char*, double> cases[] = {{"a + b*c", 17},
                                                  {"a - b - c", -6},
                                                  {"c/a/a", 1.25},
                                                  {"-a^2", -4},
                                                  {"a^b^2", 512},
                                                  {"a**b**2", 512},
                                                  {"a^-1", 0.5},
                                                  {"-a**-2", -0.25},
                                                  {"(-a)^2", 4},
                                                  {"b*-a", -6},
                                                  {"--a", 2},
                                                  {"+a", 2},
                                                  {"1/2*a", 1},
                                                  {"a^-b*c", 0.625},
                                                  {"1e1 - 2.5E-1", 9.75},
                                                  {".5 + 1.", 1.5},
                                                  {"1e+2-a", 98},
                                                  {" x\n*\ta ", 14},
                                                  {"(-1)^x", -1},
                                                  {"pi", std::numbers::pi},
                                                  {"EXP(0)", 1},
                                                  {"arccosh(1)", 0},
                                                  {"x^0", 1},
                                                  {"4^0.5", 2}};
  for (const auto& [text, value] : cases) EXPECT_DOUBLE_EQ(value_of(text), value) << text;
}

TEST(Formula, NamesTheFaultAndItsPlace) {
  EXPECT_THAT(refusal_for("a*exp(-E*x)"),
              HasSubstr("job.toml:3: the formula has the unknown name \"E\""));
  EXPECT_THAT(refusal_for("A"), HasSubstr("are a, b, c"));
  EXPECT_THAT(refusal_for("gamma(x)"), HasSubstr("unknown function \"gamma\""));
  EXPECT_THAT(refusal_for("a + 2x"), HasSubstr("\"2x\" at character 5"));
  EXPECT_THAT(refusal_for("a b"), HasSubstr("\"b\" at character 3, where an operator"));
  EXPECT_THAT(refusal_for("(a + b"), HasSubstr("ends where an operator or \")\""));
  EXPECT_THAT(refusal_for("a*"), HasSubstr("ends where a number"));
  EXPECT_THAT(refusal_for("log(x, 2)"), HasSubstr("\",\""));
  EXPECT_THAT(refusal_for("1e999"), HasSubstr("1e999"));
}

TEST(Formula, LimitsEveryKindOfNestingButNotLength) {
  const auto repeated = [](const std::string& piece, Index count) {
    std::string text;
    while (count-- > 0) text += piece;
    return text;
  };
  const Index deepest = limits::FORMULA_DEPTH;
  EXPECT_EQ(value_of(repeated("(", deepest) + "a" + repeated(")", deepest)), 2);
  for (const char* opening : {"(", "-", "exp(", "a^"}) {
    EXPECT_THAT(refusal_for(repeated(opening, deepest + 1) + "a"), HasSubstr("more than 200 deep"));
    EXPECT_THAT(refusal_for(repeated(opening, 100'000)), HasSubstr("more than 200 deep"));
  }
  EXPECT_EQ(value_of(repeated("a*x + ", 20'000) + "0"), 280'000);
}

TEST(Formula, HasFiniteDerivativesWhereTheLimitIsFinite) {
  for (const char* text : {"b*x^a", "sqrt(a*x)", "a*sqrt(x)", "(b*x)^c", "a*x^2.5", "a*x^0",
                           "a/(1 + exp(1000*b))", "a*exp(-b/x)"}) {
    const Expansion result = at(text, 0);
    EXPECT_TRUE(result.first.allFinite() && result.second.allFinite() && result.third.allFinite())
        << text;
    EXPECT_EQ(result.first(1, 0), 0) << text;
  }
  // At x = a, the base is zero.
  const Expansion cubic = at("(a - x)^3 + (a - x)^2 + (a - x)^1", 2);
  EXPECT_EQ(cubic.first(0, 0), 1);
  EXPECT_EQ(cubic.second(0, 0), 2);
  EXPECT_EQ(cubic.third(0, 0), 6);
  EXPECT_EQ(at("(a*x)^2", -3).first(0, 0), 36);
}

TEST(Formula, DerivativesOfHugeAndTinyNumbersStayInRange) {
  // With a = 2 and x up to 350, exp(a*x) reaches 1e304.
  const std::pair<const char*, const char*> equals[] = {
      {"exp(a*(x - 30))/exp(a*x)", "exp(-30*a)"},
      {"b/cosh(a*x)*cosh(a*(x - 1))", "b*exp(-a)"},
      {"exp(-a*(x - 1))/exp(-a*x)", "exp(a)"},
      {"exp(a*x)^-0.7", "exp(-0.7*a*x)"},
      {"exp(-a*x)^(-b/4)", "exp(a*b*x/4)"},
      {"log(exp(a*x))*a^2", "a^3*x"},
      {"sqrt(exp(a*x))", "exp(a*x/2)"},
      {"asinh(exp(a*x))*a^2", "(a*x + log(2))*a^2"},
      {"acosh(exp(a*x))*a^2", "(a*x + log(2))*a^2"},
      {"atan(exp(a*x/2))", "pi/2 - exp(-a*x/2)"},
      {"tanh(a*x/10)", "1 - 2*exp(-a*x/5)"},
      {"1/(1 + exp(a*x))", "exp(-a*x)"},
      {"besselk0(exp(-a*x))*a^2", "(a*x + 0.11593151565841245)*a^2"},
      {"besselk1(exp(-a*x))", "exp(a*x)"}};
  const Vector parameters = Eigen::Vector3d(2, 3, 5);
  const Vector direction = Eigen::Vector3d(0.01, -0.02, 0);
  for (const auto& [text, plain] : equals) {
    for (const double x : {150, 300, 350}) {
      SCOPED_TRACE(fmt::format("{} at {}", text, x));
      const Expansion found(text, parameters, Vector::Constant(1, x), direction);
      const Expansion wanted(plain, parameters, Vector::Constant(1, x), direction);
      for (const auto order :
           {&Expansion::values, &Expansion::first, &Expansion::second, &Expansion::third}) {
        // Near 1e-304 the rates are subnormal, and keep fewer digits.
        const double tolerance = x < 350 ? 1e-7 : 1e-4;
        EXPECT_NEAR((found.*order)(0, 0) / (wanted.*order)(0, 0), 1, tolerance);
      }
    }
  }
}

TEST(Formula, DoesNotTakeALargeNumberOverAnOverflowForZero) {
  EXPECT_TRUE(std::isnan(value_of("cosh(a*(x - 10))/cosh(a*x)", 360)));
  EXPECT_EQ(value_of("b/cosh(a*x)", 360), 0);
}

TEST(Formula, BesselFunctionsTakeAnyArgument) {
  // K0 tends to -ln(u/2) - γ, and K1 to 1/u.
  EXPECT_NEAR(value_of("besselk0(x)", 0x1p-1074), 1075 * std::numbers::ln2 - 0.5772156649, 1e-9);
  for (const char* text : {"besselk0(x)", "besselk1(x)"}) {
    EXPECT_NEAR(value_of(text, std::nextafter(1e-9, 1)) / value_of(text, 1e-9), 1, 1e-13);
    EXPECT_EQ(value_of(text, 0), INFINITY);
    EXPECT_EQ(value_of(text, 1e300), 0);
    EXPECT_TRUE(std::isnan(value_of(text, -1)) && std::isnan(value_of(text, NAN)));
    for (double x = 0x1p-1074; x < 700; x *= 3) EXPECT_GT(value_of(text, x), 0) << x;
  }
}

class FormulaAtEachWidth : public AtEachWidth {};

TEST_P(FormulaAtEachWidth, ExponentialsAgreeWithTheLibrarysOverTheWholeRange) {
  Vector x = Vector::LinSpaced(203, -800, 800);
  x.head(3) << INFINITY, -INFINITY, NAN;
  const Matrix values = Expansion("exp(x)", Vector::Zero(3), x).values;
  for (Index i = 0; i < x.size(); ++i) {
    EXPECT_THAT(values(0, i), testing::NanSensitiveDoubleEq(std::exp(x[i]))) << x[i];
  }
}

INSTANTIATE_TEST_SUITE_P(, FormulaAtEachWidth, testing::ValuesIn(available_vector_targets()));

// Each argument is kept inside its function's domain.
std::string random_formula(std::mt19937& random, unsigned depth) {
  static const std::vector<std::string> leaves = {"a", "b", "c", "a", "b", "c", "x", "0.7", "2"};
  static const std::vector<std::string> forms = {"({0} + {1})",
                                                 "({0} - {1})",
                                                 "{0}*{1}",
                                                 "({0}*{1})",
                                                 "({0}/(2 + sin({1})))",
                                                 "(-{0})",
                                                 "({0})^2",
                                                 "tanh({0})^3",
                                                 "(2 + cos({0}))^-2",
                                                 "(2 + sin({0}))^1.3",
                                                 "(2 + sin({0}))^cos({1})",
                                                 "exp(sin({0}))",
                                                 "log(1 + ({0})^2)",
                                                 "log10(2 + sin({0}))",
                                                 "sqrt(1 + ({0})^2)",
                                                 "tan(sin({0}))",
                                                 "sinh(cos({0}))",
                                                 "cosh(sin({0}))",
                                                 "asin(sin({0})/2)",
                                                 "acos(sin({0})/2)",
                                                 "atan({0})",
                                                 "asinh({0})",
                                                 "acosh(3 + sin({0}))",
                                                 "atanh(sin({0})/2)",
                                                 "erf({0})",
                                                 "besselk0(2 + sin({0}))",
                                                 "besselk1(2 + sin({0}))",
                                                 "abs(sin({0}) - 2)",
                                                 "ln(2 + cos({0}))"};
  if (depth == 0) return leaves[random() % leaves.size()];
  const std::string left = random_formula(random, depth - 1);
  const std::string right = random_formula(random, random() % depth);
  return fmt::format(fmt::runtime(forms[random() % forms.size()]), left, right);
}

TEST(Formula, DerivativesAgreeWithFiniteDifferences) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::string text = random_formula(random, 3);
    for (const char* sign : {"*", "+"}) text += sign + random_formula(random, 3);
    SCOPED_TRACE(text);
    const Vector parameters = RandomStream{seed}.uniforms(0, 3).array() - 0.3;
    const Vector x = RandomStream{seed}.uniforms(1, 11).array() - 0.5;
    const Vector direction = RandomStream{seed}.normals(2, 3);
    const Expansion here(text, parameters, x, direction);
    const double step = 1e-6;
    const Expansion above(text, parameters + step * direction, x, direction);
    const Expansion below(text, parameters - step * direction, x, direction);
    const auto agrees = [&](const Matrix& exact, const Matrix& high, const Matrix& low) {
      return (exact - (high - low) / (2 * step)).norm() < 1e-6 * (1 + exact.norm() + high.norm());
    };
    ASSERT_TRUE(agrees(direction.transpose() * here.first, above.values, below.values));
    ASSERT_TRUE(agrees(here.second, above.first, below.first));
    ASSERT_TRUE(agrees(here.third, above.second, below.second));
  }
}

// With a term in ten more parameters, a formula is differentiated backwards.
TEST(Formula, ReverseModeAgreesWithForwardModeOnAnyNumberOfPoints) {
  Scope scope = SCOPE;
  std::string others = "0";
  for (const char* name : {"d", "e", "f", "g", "h", "i", "j", "k", "l", "m"}) {
    scope.parameters.emplace_back(name);
    others += fmt::format(" + {}*x", name);
  }
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const std::string text = fmt::format("a*b*c*sqrt(x) + {}", random_formula(random, 4));
    SCOPED_TRACE(text);
    const Vector parameters = RandomStream{seed}.uniforms(0, 13).array() - 0.3;
    const Vector direction = RandomStream{seed}.normals(1, 13);
    // The first has so many points that they take turns in the registers.
    const Vector x = Vector::LinSpaced(seed == 0 ? 30'001 : 11, 0, 1);
    const Expansion forward(text, parameters.head(3), x, direction.head(3));

    const FormulaText source = {fmt::format("{} + {}", text, others), ""};
    const Formula formula(std::vector<Piece>{{&source}}, scope);
    Evaluator reverse;
    reverse.bind(formula, Matrix(x.transpose()));
    reverse.values(parameters);
    ASSERT_TRUE(reverse.jacobian().topRows(3).isApprox(forward.first, 1e-11));
    ASSERT_TRUE(reverse.jacobian().row(12).isApprox(x.transpose(), 1e-15));
    const Matrix second = reverse.second_derivatives({direction.data(), 13});
    ASSERT_TRUE(second.topRows(3).isApprox(forward.second, 1e-11));
    ASSERT_TRUE(reverse.third_derivatives().topRows(3).isApprox(forward.third, 1e-11));
  }
}

// Random edits of sound formulas give a result or an InputError, and nothing else.
TEST(Formula, SurvivesFuzzing) {
  const std::string alphabet = std::string("abcx019.eE+-*/^(),_ \n\t\"\xC3\xFF") + '\0';
  const std::string seeds[] = {"a*exp(-b*x) + c*x^2", "besselk1(a/0)**-1e-3", "0^(0/0)^sqrt(-c)"};
  int accepted = 0, refused = 0;
  for (std::uint64_t trial = 0; trial < 20'000; ++trial) {
    const Vector draws = RandomStream{1}.uniforms(trial, 12);
    const auto pick = [&](Index i, std::size_t count) { return std::size_t(draws[i] * count); };
    std::string text = seeds[trial % 3];
    for (Index edit = 0; edit <= Index(trial / 3 % 3); ++edit) {
      text.replace(pick(4 * edit, text.size()), pick(4 * edit + 1, 3), pick(4 * edit + 2, 3),
                   alphabet[pick(4 * edit + 3, alphabet.size())]);
    }
    const std::string refusal = refusal_for(text);
    ++(refusal == "(not refused)" ? accepted : refused);
    ASSERT_TRUE(refusal == "(not refused)" || refusal.starts_with("job.toml:3: the formula"));
  }
  EXPECT_GT(accepted, 1000);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace abic::average
