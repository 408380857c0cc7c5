"""The four labs that need no CUDA: each solution, each starter, and typical mistakes."""

import pytest


@pytest.mark.parametrize("lab", ["autograd", "ring", "roofline", "loading"])
def test_the_solution_earns_all_points(student, lab):
    student.submit(lab).are_full()


@pytest.mark.parametrize(
    ("lab", "check", "explanation"),
    [
        ("autograd", "matmul", "No gradient reached a."),
        ("ring", "shift", "Deadlock: no rank can go on.\nRank 0 waits to send to rank 1, at line"),
        ("roofline", "self-time", "'step' has 7 s to itself, but you give it 10."),
        ("loading", "overlap", "is loaded on the calling thread"),
    ],
)
def test_the_starter_earns_none(student, lab, check, explanation):
    grades = student.grade(lab)
    assert grades.report["score"] == 0
    grades.explain(check, explanation)


def test_a_gradient_that_is_overwritten(student):
    grades = student.submit("autograd", ("x->gradient.defined() ? nn::add(x->gradient, part) : part", "part"))
    grades.explain("reuse", "mean(multiply(a, a))", "gets the sum of both contributions")
    assert grades.failed == {"reuse", "order", "train"}


def test_following_every_path_of_the_graph(student):
    recursive = """static const auto visit = [](auto& visit, Node& x) -> void {
      if (x.pass_back) x.pass_back(std::exchange(x.gradient, {}));
      for (auto& input : x.inputs) if (input->gradient.defined()) visit(visit, *input);
    };
    return visit(visit, *loss);"""
    grades = student.submit(
        "autograd",
        ("list_nodes(*loss, seen, order);", recursive),
        ("<unordered_set>", "<unordered_set>\n#include <utility>"),
    )
    grades.explain("order", "was passed back twice")


def test_whorls_own_autograd_is_not_allowed(student):
    borrowing = [('"lab.h"', '"lab.h"\n#include <whorl/core/autograd.h>'), ("nn::tanh(x->value)", "track(x->value)")]
    grades = student.submit("autograd", *borrowing)
    grades.explain("multiply", "It calls whorl::track")
    assert grades.report["score"] == 0


def test_a_ring_that_forgets_its_own_terms_and_sends_in_turn(student):
    grades = student.submit("ring", ("sums[i] += arrived[i]", "sums[i] = arrived[i]"))
    grades.explain("reduce-scatter", "2 ranks", "On rank 0, values[0] holds rank 1's term.")
    grades = student.submit("ring", ("link.rank() % 2 == 0", "link.rank() == 0"))
    grades.explain("concurrency", "Most links stand idle")
    assert grades.failed == {"concurrency"}


def test_a_ring_that_expects_parts_of_one_size(student):
    grades = student.submit("ring", ("arrived(sums.size())", "arrived(values.size() / link.ranks())"))
    grades.explain("uneven", "Do both mean the same part?", student.line("link.receive"))


def test_a_roofline_that_adds_both_times_and_counts_a_product_once(student):
    grades = student.submit(
        "roofline",
        ("std::max(cost.bytes / roof.bytes_per_second, ", "(cost.bytes / roof.bytes_per_second + "),
        ("(2 * w.size() * y.cells())", "(w.size() * y.cells())"),
    )
    grades.explain("floor", "only the slower counts")
    grades.explain("forward-cost", "A multiplication and its addition are two.")


def test_a_shuffle_for_each_rank_and_a_queue_without_a_bound(student):
    grades = student.submit(
        "loading", (".fork(epoch)", ".fork(epoch).fork(rank.index)"), ("std::ssize(ready_) < depth", "true")
    )
    grades.explain("coverage", "on 3 ranks", "Do all ranks cut up the same shuffle?")
    grades.explain("bounded", "is still to be finished, with a depth of 2")


def test_a_loader_that_keeps_its_error_to_itself(student):
    grades = student.submit("loading", ("!ready_.empty() || error_", "!ready_.empty()"))
    grades.explain("errors", "`load` throws", "Deadlock")
    assert grades.failed == {"errors"}
