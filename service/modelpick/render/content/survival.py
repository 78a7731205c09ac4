"""What the report on a fit adds for Cox models and splines."""

from modelpick.render import references
from modelpick.render.content.coefficients import plain_table
from modelpick.render.report import MAX_ROWS, Column, Report, Table
from modelpick.render.wording import count, counted, fixed, listed, number, p_value, rounded
from modelpick.reports.fit_report import FittedModel

_TIES = {"efron": ("Efron's", references.EFRON_1977), "breslow": ("Breslow's", references.BRESLOW)}


def add_cox_parts(report: Report, result: FittedModel) -> None:
    if result.ties is None:
        return
    report.add_facts({"Events": count(result.n_events), "Concordance": fixed(result.concordance, 3)})
    name, source = _TIES[result.ties]
    report.methods.say(f"Tied event times were handled by {name} method", source)
    if not (tests := result.proportional_hazards):
        return
    shown = [*tests[:-1][: MAX_ROWS - 1], tests[-1]]
    columns = [
        Column("Term", [*(test.term for test in shown[:-1]), "all together"], numeric=False),
        Column("Chi-square", rounded([test.statistic for test in shown], 2)),
        Column("df", [count(test.df) for test in shown]),
        Column("p", [p_value(test.p_value) for test in shown]),
    ]
    note = "A small p-value says that the hazard ratio changes with time."
    report.add_tables([Table("Are the hazards proportional?", columns, len(tests), note)])
    robust = result.n_clusters or result.lags is not None or result.weighting == "sampling_weights"
    report.methods.say(
        f"Proportional hazards were checked by {'robust ' if robust else ''}score tests on the Kaplan-Meier time scale",
        references.GRAMBSCH_THERNEAU,
    )


def add_spline_parts(report: Report, result: FittedModel) -> None:
    if result.spline is None:
        return
    knots = result.spline.knots
    note = f"Its knots are at the times {listed([number(knot, 4) for knot in knots])}."
    report.add_tables([plain_table("The baseline's spline in log time", result.spline.coefficients, note)])
    report.methods.say(
        f"The baseline was a natural cubic spline in log time, with {counted(len(knots) - 2, 'inner knot')}"
        + " at quantiles of the event times" * (len(knots) > 2),
        references.ROYSTON_PARMAR,
    )
