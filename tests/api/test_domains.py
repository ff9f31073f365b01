"""Models and conditions in every call but `approximate` itself."""

import csv
import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

import epsnet
from epsnet.api.arguments.reductions import with_reduction
from epsnet.cli.ranges import is_range
from epsnet.errors import DomainError, InputError, ProofError
from epsnet.formula.problem import Problem
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.lower.least import prove_least_of_model
from epsnet.prove.subdivision.witness import confirmed_error

SQUARE, LINE = {"x": (0, 1), "y": (0, 1)}, {"x": (0, 1)}
SIMPLEX = "x + y <= 1"


def ramp(weights, bias):
    """relu(weights . x + bias)"""
    return Network([Layer([weights], [bias], "relu"), Layer([[1.0]], [0.0])])


def zero(inputs):
    return Network([Layer(np.zeros((1, inputs)), [0.0])])


@pytest.fixture(scope="module")
def built():
    return epsnet.approximate("sqrt(1.25 - x - y)", SQUARE, 1e-2, given=SIMPLEX)


@pytest.fixture(scope="module")
def entropy():
    return epsnet.approximate("x*log(x)", LINE, 1e-2, given="x <= 0.5")


def test_a_network_that_is_wrong_only_outside_the_domain_is_proved():
    network = ramp([8.0, 8.0], -8.0)
    assert epsnet.certify(network, "0", SQUARE, 0.01).status == "refuted"
    result = epsnet.certify(network, "0", SQUARE, 0.01, given=SIMPLEX)
    assert (result.status, result.given) == ("proved", (SIMPLEX,))
    assert "on the domain, where x + y <= 1" in result.reason
    assert pickle.loads(pickle.dumps(result)).given == (SIMPLEX,)


def test_a_network_that_is_wrong_inside_is_refuted_at_a_point_of_the_domain():
    result = epsnet.certify(ramp([8.0, 8.0], -7.9), "0", SQUARE, 0.09, given=SIMPLEX)
    assert result.status == "refuted"
    assert sum(map(Fraction, result.witness)) <= 1


@pytest.mark.parametrize(
    ("target", "given", "worst"),
    [
        ("x*y", SIMPLEX, 0.25),
        ("x + 2*y", "x^2 + y^2 < 1", 5**0.5),
        ("y", ["y <= 2*x", "y <= 1 - x"], 2 / 3),
        ("x + y", "(x - 0.3)^2 + (y - 0.4)^2 <= 1e-6", 0.7 + 2**0.5 * 1e-3),
        ("1 + x + y", "x + y <= 0", 1),
        ("1/(1.5 - x - y)", SIMPLEX, 2),
    ],
)
@pytest.mark.parametrize("workers", [1, 2])
def test_the_worst_error_on_a_domain_is_enclosed(target, given, worst, workers):
    result = epsnet.certify(zero(2), target, SQUARE, given=given, workers=workers)
    assert result.status == "proved"
    assert result.attained <= worst <= result.bound <= 1.01 * result.attained


def test_an_error_that_peaks_along_the_whole_edge_takes_few_boxes():
    box = dict.fromkeys("abcdef", (0, 1))
    total = " + ".join(box)
    result = epsnet.certify(zero(6), total, box, 1.001, given=f"{total} <= 1")
    assert result.status == "proved" and result.bound >= 1 and result.boxes < 100


@pytest.mark.parametrize("seed", range(12))
def test_no_sample_of_a_random_domain_passes_the_bound(seed):
    random = np.random.default_rng(seed)
    hidden = Layer(random.normal(size=(5, 2)), random.normal(size=5), ["relu", "tanh"][seed % 2])
    network = Network([hidden, Layer(random.normal(size=(1, 5)), [0.0])])
    a, b, c, d = (f"({x:.2f})" for x in random.normal(size=4))
    given = [
        f"{a}*(x - 0.5) + {b}*(y - 0.5) <= 0.1",
        f"sin(3*{c}*(x - 0.5)) + {d}*(y - 0.5)^2 > -0.1",
    ]
    problem = Problem("x*y", SQUARE, given=given)
    result = epsnet.certify(network, "x*y", SQUARE, given=given, gap=1e-3, workers=1)
    points = random.uniform(-0.05, 1.05, (40_000, 2)).clip(0, 1)
    margins = problem.with_formulas([formula for formula, _ in problem.limits])
    points = points[(margins(points) > 1e-12).all(axis=1)]
    assert np.abs(network.run(points) - problem(points)).max() <= result.bound
    assert (margins(np.array([result.witness])) > -1e-12).all()
    assert result.status == "proved" and result.gap <= 1e-3


def test_a_strict_condition_leaves_its_edge_out():
    problem = Problem("1", LINE, given="x > 0.5")
    errors = [confirmed_error(zero(1), problem, problem.box, 0, [x], guards=problem.guards)
              for x in (0.25, 0.5, 0.75)]  # fmt: skip
    assert errors == [0, 0, 1]
    step = "where(x > 0.5, 0, 1)"
    assert epsnet.certify(zero(1), step, LINE, 0.1, given="x >= 0.5").status != "proved"
    assert epsnet.certify(zero(1), step, LINE, 0.1, given="x > 0.5").status != "refuted"


def test_an_empty_domain_is_no_proof(built):
    with pytest.raises(DomainError, match="empty"):
        epsnet.certify(zero(2), "1", SQUARE, 0.1, given="x + y < 0")
    corner = {"x": (0.6, 1), "y": (0.6, 1)}
    with pytest.raises(DomainError, match="empty"):
        epsnet.certify(built, built.formulas[0], corner, 0.1, given=SIMPLEX)


def test_a_second_network_is_compared_on_the_domain():
    result = epsnet.certify(ramp([1.0, 1.0], -0.5), zero(2), SQUARE, given=SIMPLEX)
    assert result.attained <= 0.5 <= result.bound <= 0.505


def test_a_root_is_certified_with_its_gap():
    target = "root(y^3 + y - 2*x, y, -1, 2)"  # It rises to 1.
    result = epsnet.certify(zero(1), target, LINE)
    assert result.attained <= 1 <= result.bound <= 1.01 * result.attained
    verdicts = [epsnet.certify(zero(1), target, LINE, tol).status for tol in (0.97, 1.03)]
    assert verdicts == ["refuted", "proved"]
    assert epsnet.certify(zero(1), target, LINE, 1 - 1e-12).status != "proved"
    assert epsnet.certify(zero(1), target, LINE, 1 + 1e-12).status != "refuted"


def test_certify_says_where_it_took_a_limit():
    result = epsnet.certify(zero(1), "x*log(x)", LINE)
    assert result.attained <= np.exp(-1) <= result.bound
    assert result.limits == ("x*log(x) where x is 0",)


def test_a_stored_certificate_serves_only_its_own_conditions(entropy):
    same = epsnet.certify(entropy, "x*log(x)", LINE, 1e-2, given="x <= 0.5")
    assert (same.status, same.method) == ("proved", "structure")
    wild = "max(x - 0.5, 0)^2"
    result = epsnet.approximate(f"where(x > 0.5, log(x + 0.5), {wild})", LINE, 1e-3, given="x<=0.4")
    for given in (None, "x <= 0.9"):
        other = epsnet.certify(result, result.formulas[0], LINE, 1e-3, given=given)
        assert other.status == "refuted"
        assert other.attained <= other.bound


def test_a_checkpoint_belongs_to_its_conditions(tmp_path):
    path, network = tmp_path / "state", ramp([8.0, 8.0], -8.0)
    with ThreadPoolExecutor(1) as pool:
        options = {"checkpoint": path, "executor": pool}
        for _ in range(2):
            result = epsnet.certify(network, "0", SQUARE, 1e-4, given=SIMPLEX, **options)
            assert result.status == "proved"
    assert path.exists()
    for given in (None, "x + y <= 1.5", "x + y < 1"):
        with pytest.raises(InputError, match="another problem"):
            epsnet.certify(network, "0", SQUARE, 1e-4, given=given, checkpoint=path)


def test_a_lower_bound_uses_only_the_domain():
    wild = "x + y + sin(40*max(x + y - 1, 0))"
    assert epsnet.lower_bound(wild, SQUARE, 1e-3).units > 50
    assert epsnet.lower_bound(wild, SQUARE, 1e-3, given=SIMPLEX).units == 0
    assert not epsnet.approximate(wild, SQUARE, 0.05, given=SIMPLEX).least_units
    # On a length of 1/2, the least error of n pieces is 1/(32 n^2).
    half = epsnet.lower_bound("x^2", LINE, 1.01e-4 / 32, given="x >= 0.5")
    assert 95 <= half.pieces <= 100
    assert "x >= 0.5" in str(half)


def test_a_sub_box_that_leaves_the_domain_is_refused():
    problem = Problem("x*y", SQUARE, given=SIMPLEX)
    reduced = with_reduction(problem, lambda prover: prover.reduced, lambda: [1e-3])
    with pytest.raises(ProofError, match="domain"):
        prove_least_of_model(problem, reduced, np.array([[0, 0.6], [0, 0.5]]), [1e-3], (), list)


def test_a_lower_bound_allows_for_the_gap():
    problem = Problem("x^2", LINE, given="x >= 0")
    reduced = with_reduction(problem, lambda prover: prover.reduced, lambda: [1e-3])
    goals = []
    prove_least_of_model(
        problem, reduced._replace(gaps=(Fraction(1, 4),)), problem.box.inner, [1.0], [0.5],
        lambda given: goals.extend(given) or [],
    )  # fmt: skip
    assert 1.375 <= goals[0].tol < 1.376


def test_points_outside_the_domain_draw_a_warning(built):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        share = np.linspace(0, 1, 101)
        built(x=share, y=1 - share)
        built(np.float32([[0.1, 0.9], [0.3, 0.7]]))
    with pytest.warns(epsnet.OutsideBoxWarning, match=r"outside the domain, where x \+ y <= 1"):
        built(x=0.5, y=0.5 + 1e-12)


def test_conditions_and_limits_travel_with_the_result(entropy, tmp_path):
    entropy.save(path := tmp_path / "f.onnx")
    copies = pickle.loads(pickle.dumps(entropy)), epsnet.load(path), epsnet.check(path)
    for result in (entropy, *copies):
        assert (result.given, result.limits) == (("x <= 0.5",), ("x*log(x) where x is 0",))
        assert "on the domain, where x <= 0.5" in str(result)
        assert "x*log(x) where x is 0" in str(result)
    assert json.loads((tmp_path / "f.onnx.bounds.json").read_text())[0]["given"] == ["x <= 0.5"]


def test_reports_state_the_conditions_and_measure_only_inside(built, entropy, tmp_path):
    from epsnet.api.results.pictures import view_approximation

    sampler, (shown,) = view_approximation(built._record, built._proved)
    samples = sampler.plane[2]
    assert (np.isnan(samples.error[:, 0]) == (samples.points.sum(axis=1) > 1)).mean() > 0.99
    assert shown.worst_point(sampler).sum() <= 1
    entropy.report(page := tmp_path / "f.html")
    text = page.read_text()
    assert "x &lt;= 0.5" in text and "where x is 0" in text and "whole box" not in text


def test_exports_state_the_conditions(entropy, tmp_path):
    for dtype in ("float32", "float64"):
        result = epsnet.export(entropy, tmp_path / "f.c", dtype=dtype)
        assert result.given == ("x <= 0.5",)
        assert "given x <= 0.5" in (tmp_path / "f.c").read_text()
    epsnet.export(entropy, tmp_path / "f.csv")
    assert next(csv.reader((tmp_path / "f.csv").read_text().splitlines()))[0] == "x, given x <= 0.5"
    narrower = epsnet.export(entropy, tmp_path / "g.c", box={"x": (0.25, 1)})
    assert narrower.given == ("x <= 0.5",) and narrower.bound <= 1e-2


@pytest.mark.extras
def test_pytorch_and_omlt_are_told_of_the_conditions(entropy, tmp_path):
    from omlt.io.input_bounds import load_input_bounds

    assert "x <= 0.5" in epsnet.to_torch(entropy).__doc__
    entropy.save(tmp_path / "f.onnx")
    assert load_input_bounds(tmp_path / "f.onnx.bounds.json") == {0: (0, 1)}


def test_tradeoff_and_batch_take_conditions(tmp_path):
    table = epsnet.tradeoff("log(x)", {"x": (-1, 1)}, 1e-2, [1], given="x >= 0.25")
    assert 0 < table.rows[0].least_units <= table.rows[0].units
    assert "x >= 0.25" in str(table)
    (tmp_path / "all.toml").write_text(
        '[defaults]\ntarget = "log(x)"\nbox = {x = [-1, 1]}\ntol = 1e-2\ngiven = ["x >= 0.25"]\n'
        '[[approx]]\noutput = "f.onnx"\n[[certify]]\nnetwork = "f.onnx"\n'
    )
    outcomes = epsnet.batch(tmp_path / "all.toml").values()
    assert [(each.status, each.given) for each in outcomes] == [("proved", ("x >= 0.25",))] * 2


def test_a_problem_file_finds_tables_in_its_own_folder(tmp_path):
    (tmp_path / "curve.csv").write_text("t,v\n0,0\n0.5,2\n1,1\n")
    (tmp_path / "all.toml").write_text(
        "[[approx]]\ntarget = \"interp(x, 'curve.csv')\"\nbox = {x = [0, 1]}\ntol = 1e-6\n"
        'output = "f.onnx"\n'
    )
    (result,) = epsnet.batch(tmp_path / "all.toml").values()
    assert result(0.5) == pytest.approx(2, abs=1e-6)


def test_a_sampled_function_does_not_drop_its_conditions():
    with pytest.raises(InputError, match="no conditions"):
        epsnet.approximate(lambda x: x, LINE, 0.1, method="sample", given="x <= 0.5")


@pytest.mark.parametrize(
    "text",
    ["a = x # note: more\na", "a = interp(x, '../t.csv'); a", "a = interp(x, [0, 1], [2, 3])"],
)
def test_a_formula_after_on_is_not_taken_for_a_range(text):
    assert not is_range(text)


@pytest.mark.parametrize("text", ["where(x > 0.5, 1, x)", "root(y - x, y, -1, 2)", "atan2(x, 2)"])
def test_theory_refuses_a_model(text):
    from epsnet.theory.functions import Function
    from epsnet.theory.nodes import value_span

    with pytest.raises(InputError, match="without branches"):
        Function(text, LINE)
    with pytest.raises(InputError, match="without branches"):
        value_span(Problem(text, LINE))


def test_theory_samples_a_python_function_with_branches():
    from epsnet.theory.functions import Function

    function = Function(lambda x: np.where(x > 0.5, 1.0, x), LINE)
    assert function.problem is None
    assert function([[0.25], [0.75]]).tolist() == [0.25, 1.0]
