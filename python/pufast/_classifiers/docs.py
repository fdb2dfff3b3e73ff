"""The part of each classifier's docstring that is the same for all."""

SHARED_PARAMETERS = """prior : float or str, default="auto"
        P(y=1) in the population. "auto", or a method of `estimate_prior`, estimates it where it
        is needed.
    label_frequency : float, optional
        The share of the table's positives that are labeled, in place of ``prior``.
    scenario : {"censoring", "case-control"}, default="censoring"
        One table in which some positives are marked, or positives and unlabeled rows sampled
        apart.
    model : {"linear", "rbf", "trees", "forest", "ensemble"}, default="linear"
        Linear in the columns, or in Nyström features of a Gaussian kernel; boosted trees, which
        need LightGBM; bagged trees; or those stacked with linear and kernel models. The ensemble
        usually ranks best.
    gamma : float or "auto", default="auto"
        The kernel is exp(-gamma * distance²). "auto" follows the median distance.
    n_components : int, default=256
        The number of kernel centres.
    alpha : float or "auto", default="auto"
        The penalty is alpha * ‖w‖² / 2, on a mean risk. "auto" follows the columns' variance and
        the number of rows. For boosted trees, w is the leaves of each tree. For a forest or the
        ensemble, it is one slope on their score.
    standardize : bool, default=True
        Whether ``alpha`` and ``gamma`` apply to numeric columns of unit variance. 0/1 columns are
        left alone, and sparse data stays sparse.
    model_params : dict, optional
        The model's own settings: ``learning_rate`` and ``num_leaves`` for "trees", and
        ``n_estimators``, the trees in each forest, for "forest" and "ensemble".
    text : "auto", None or list of column names or positions, default="auto"
        The columns to read as free text. "auto" recognises prose, but only for "forest" and
        "ensemble".
    missing : "auto", None or list of numbers and strings, default="auto"
        The values that mean missing, beside NaN. "auto" takes the usual no-data codes, such as
        -9999, where they lie far from a column's other values, and warns.
    pos_label : optional
        The known positives' value in y. 0/1, -1/1 and False/True need none.
    cv : int or splitter, default=5
        Governs every internal split, with the ``groups`` given to ``fit``.
    tol : float, default=1e-6
        A solve stops when no gradient entry on standardised columns exceeds it. A round of
        trees counts as better only if it lowers the held-out risk by more.
    max_iter : int, default=200
        The most steps in any one solve, or the most rounds of trees.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to fit; "auto" is where the data is. Unless it is "cpu", prediction runs where the
        rows are.
    n_jobs : int, optional
        Threads. The default is every core that is allowed.
    random_state : int, Generator or RandomState, optional
        The same seed and thread count give the same bits.
    verbose : bool, default=False
        Print each step to standard error."""

SHARED_ATTRIBUTES = """classes_ : array of shape (2,)
        The two values of y, sorted.
    pos_label_ : scalar
        The one that marks the positives.
    prior_, alpha_ : float
        The values used.
    calibrated_ : bool
        Whether ``predict_proba`` estimates a probability, or only ranks and cuts.
    coef_, intercept_ : arrays of shape (1, n_columns) and (1,)
        ``decision_function`` in the user's units, with one entry for each level of a categorical
        column. Only with ``model="linear"``.
    feature_importances_ : array of shape (n_columns,)
        How much each column of X moves the score, as shares of 1. Not beside ``estimator``.
    named_coef_, named_importances_ : pandas.Series
        Those two under the columns' names, such as "age" or "workclass=Private".
    gamma_ : float
        The value used. Only with ``model="rbf"``.
    n_iter_ : int
        The steps of all solves together."""
