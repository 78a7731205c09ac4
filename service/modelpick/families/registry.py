"""Every family, by name and link."""

from modelpick.errors import Refusal
from modelpick.families import (
    beta,
    binomial,
    counts,
    gamma,
    gompertz,
    levels,
    links,
    location_scale,
    pareto,
    relinked,
    student,
    tweedie,
)
from modelpick.families.family import Family
from modelpick.families.zeros import hurdle, zero_inflated

_INFLATED_POISSON = zero_inflated(counts.POISSON)
_HURDLE_POISSON = hurdle(counts.POISSON)

# A family's first link here is its default. One whose parameters depend on the response stands here with three levels.
FAMILIES = (
    location_scale.GAUSSIAN,
    relinked.GAUSSIAN_BY_LOG,
    student.STUDENT_T,
    binomial.LOGIT,
    binomial.PROBIT,
    binomial.CLOGLOG,
    beta.BETA_BINOMIAL,
    beta.BETA,
    counts.POISSON,
    counts.NEGATIVE_BINOMIAL,
    counts.POISSON_LOGNORMAL,
    location_scale.LOGNORMAL,
    location_scale.EXPONENTIAL,
    gamma.GAMMA,
    relinked.GAMMA_BY_INVERSE,
    location_scale.WEIBULL,
    gamma.INVERSE_GAUSSIAN,
    location_scale.LOGLOGISTIC,
    gompertz.GOMPERTZ,
    gamma.GENERALIZED_GAMMA,
    pareto.PARETO,
    tweedie.TWEEDIE,
    _INFLATED_POISSON,
    zero_inflated(counts.NEGATIVE_BINOMIAL, _INFLATED_POISSON),
    _HURDLE_POISSON,
    hurdle(counts.NEGATIVE_BINOMIAL, _HURDLE_POISSON),
    hurdle(location_scale.LOGNORMAL),
    hurdle(gamma.GAMMA),
    levels.ordinal(links.LOGIT, 3),
    levels.ordinal(links.PROBIT, 3),
    levels.multinomial(3),
)


def find_family(name: str, link: str | None) -> Family:
    for family in FAMILIES:
        if family.name == name and link in (None, family.link):
            return family
    known = " or ".join(family.link for family in FAMILIES if family.name == name)
    raise Refusal(f"The {name} family takes the link {known}, not {link}.", "link")
