"""Every family, by name and link."""

from modelpick.errors import Refusal
from modelpick.families import binomial, counts, gamma, location_scale, pareto
from modelpick.families.family import Family
from modelpick.families.zeros import hurdle, zero_inflated

_INFLATED_POISSON = zero_inflated(counts.POISSON)
_HURDLE_POISSON = hurdle(counts.POISSON)

# A family's first link here is its default.
FAMILIES = (
    location_scale.GAUSSIAN,
    binomial.LOGIT,
    binomial.PROBIT,
    binomial.CLOGLOG,
    counts.POISSON,
    counts.NEGATIVE_BINOMIAL,
    counts.POISSON_LOGNORMAL,
    location_scale.LOGNORMAL,
    location_scale.EXPONENTIAL,
    gamma.GAMMA,
    location_scale.WEIBULL,
    gamma.INVERSE_GAUSSIAN,
    location_scale.LOGLOGISTIC,
    pareto.PARETO,
    _INFLATED_POISSON,
    zero_inflated(counts.NEGATIVE_BINOMIAL, _INFLATED_POISSON),
    _HURDLE_POISSON,
    hurdle(counts.NEGATIVE_BINOMIAL, _HURDLE_POISSON),
    hurdle(location_scale.LOGNORMAL),
    hurdle(gamma.GAMMA),
)


def find_family(name: str, link: str | None) -> Family:
    for family in FAMILIES:
        if family.name == name and link in (None, family.link):
            return family
    links = " or ".join(family.link for family in FAMILIES if family.name == name)
    raise Refusal(f"The {name} family takes the link {links}, not {link}.", "link")
