"""scikit-learn's own checks and tests, run on our estimators."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from softmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM


def excused(estimator):
    """scikit-learn excuses these for its own SVMs too."""
    reasons = {}
    if hasattr(estimator, "kernel") or getattr(estimator, "penalty", "") == "l1":
        for kind in ("dense", "sparse"):
            reason = "It asks for 1e-7 at the default tol. Our own tests use a tight one."
            reasons[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    if isinstance(estimator, NuSVC):
        reasons["check_class_weight_classifiers"] = "Its weights make nu infeasible."
    return reasons


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        LinearSVC(),
        LinearSVC(loss="hinge", multi_class="ovo"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVC(penalty="l1"),
        LinearSVR(),
        SVC(),
        SVC(kernel="linear", multi_class="ovr"),
        SVC(kernel="precomputed"),
        SVC(multi_class="crammer_singer", probability=True),
        NuSVC(),
        SVR(),
        NuSVR(),
        OneClassSVM(),
    ],
    expected_failed_checks=excused,
)
def test_conventions(estimator, check):
    check(estimator)


# Why each of these fails. docs/migrating.md lists the differences.
PRIVATE = "tweak_params gamma_scale svc_raises_error_internal_representation"
WORDING = """svc_nonfinite_params linearsvc_parameters negative_sample_weights_mask_all_samples
    negative_weights_svc_leave_just_one_label timeout libsvm_convergence_warnings
    linear_svm_convergence_warnings"""
EQUAL_ONLY_WITHIN_TOL = """precomputed svc_clone_with_callable_kernel unsorted_indices
    custom_kernel_not_array_input"""
NEGATIVE_WEIGHTS = "negative_weights_svc_leave_two_labels negative_weight_equal_coeffs"
FREE_INTERCEPT = "dense_liblinear_intercept_handling sparse_liblinear_intercept_handling"
ALWAYS_ARGMAX = "svc_invalid_break_ties_param svc_ovr_tie_breaking"
PROBABILITY_STAYS = "probability_raises_futurewarning svc_nusvc_probA_probB_deprecated"
SPARSE_ROWS_FOR_A_DENSE_MODEL = "bad_input"
BAD_KERNEL_REFUSED_AT_FIT = "svr_errors"


SVM_DIFFERENCES = f"""{PRIVATE} {WORDING} {EQUAL_ONLY_WITHIN_TOL} {NEGATIVE_WEIGHTS}
    {FREE_INTERCEPT} {ALWAYS_ARGMAX} {PROBABILITY_STAYS} {SPARSE_ROWS_FOR_A_DENSE_MODEL}
    {BAD_KERNEL_REFUSED_AT_FIT}"""

SINGLE_LETTERS = "word_analyzer_unigrams word_analyzer_unigrams_and_bigrams word_ngram_analyzer"
PRIVATE_TO_VECTORIZERS = """tfidf_vectorizer_setters tfidfvectorizer_export_idf feature_names
    vectorizer_stop_words_inconsistent countvectorizer_sort_features_64bit_sparse_indices
    stop_word_validation_custom_preprocessor"""
VECTORIZERS_WORDING = """countvectorizer_uppercase_in_vocab tfidf_vectorizer_setter
    tfidf_vectorizer_type vectorizers_invalid_ngram_range"""
MISSING_IS_EMPTY = "hashingvectorizer_nan_in_docs"
TEXT_DIFFERENCES = (
    f"{SINGLE_LETTERS} {PRIVATE_TO_VECTORIZERS} {VECTORIZERS_WORDING} {MISSING_IS_EMPTY}"
)


# A later scikit-learn may drop or rename a test, so a name in a list need not exist.
@pytest.mark.parametrize(
    ("tests", "known", "least_passed"),
    [
        ("svm.tests", SVM_DIFFERENCES.split(), 200),
        ("feature_extraction.tests.test_text", TEXT_DIFFERENCES.split(), 100),
    ],
)
def test_shipped_tests_fail_only_where_we_differ(tmp_path, tests, known, least_passed):
    options = f"-q --tb=no -rfE -p borrow_scikit_learn_tests --pyargs sklearn.{tests}"
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options.split()],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        check=False,
    ).stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?::test_(\w+)", output, re.MULTILINE))
    assert failed & set(known), f"The tests did not run on our classes:\n{output}"
    assert sorted(failed - set(known)) == [], "Fix these, or list them above with their reason."
    assert int(re.search(r"(\d+) passed", output)[1]) > least_passed
