"""Every family, by name and link."""

from modelpick.errors import Refusal
from modelpick.families import binomial, continuous, counts
from modelpick.families.family import Family
from modelpick.families.zeros import hurdle, zero_inflated

_INFLATED_POISSON = zero_inflated(counts.POISSON)
_HURDLE_POISSON = hurdle(counts.POISSON)

# A family's first link here is its default.
FAMILIES = (
    continuous.GAUSSIAN,
    binomial.LOGIT,
    binomial.PROBIT,
    binomial.CLOGLOG,
    counts.POISSON,
    counts.NEGATIVE_BINOMIAL,
    counts.POISSON_LOGNORMAL,
    continuous.LOGNORMAL,
    continuous.EXPONENTIAL,
    continuous.GAMMA,
    continuous.WEIBULL,
    continuous.INVERSE_GAUSSIAN,
    _INFLATED_POISSON,
    zero_inflated(counts.NEGATIVE_BINOMIAL, _INFLATED_POISSON),
    _HURDLE_POISSON,
    hurdle(counts.NEGATIVE_BINOMIAL, _HURDLE_POISSON),
)


def find_family(name: str, link: str | None) -> Family:
    for family in FAMILIES:
        if family.name == name and link in (None, family.link):
            return family
    links = " or ".join(family.link for family in FAMILIES if family.name == name)
    raise Refusal(f"The {name} family takes the link {links}, not {link}.", "link")
