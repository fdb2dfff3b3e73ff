"""One network trained on MNIST by uPU and by nnPU, and the picture of its risks."""

import numpy as np

N_POSITIVE, N_UNLABELED, N_EPOCHS, BATCH_SIZE = 1000, 10_000, 50, 550


def curves(data, method, seed):
    """The training risk, the test risk and the test error after each epoch."""
    import torch
    from torch import nn

    from pufast.torch import NNPULoss, PUBatchSampler, UPULoss

    def pixels(images):
        return torch.from_numpy(images.reshape(len(images), -1)) / 255

    rng, even = np.random.default_rng(seed), data["y_train"] % 2 == 0
    positives = rng.choice(np.flatnonzero(even), N_POSITIVE, replace=False)
    X = pixels(data["x_train"][[*positives, *rng.choice(len(even), N_UNLABELED, replace=False)]])
    labels = torch.arange(len(X)) < N_POSITIVE
    X_test, sign = pixels(data["x_test"]), torch.from_numpy(1 - 2.0 * (data["y_test"] % 2))

    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(784, 100), nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, 1))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, weight_decay=1e-4)
    kind = {"uPU": UPULoss, "nnPU": NNPULoss}[method]
    criterion = kind(even.mean(), loss="sigmoid", scenario="case-control")
    sampler, found = PUBatchSampler(labels, BATCH_SIZE, random_state=seed), []
    for _ in range(N_EPOCHS):
        network.train()
        for rows in sampler:
            optimizer.zero_grad()
            criterion(network(X[rows]), labels[rows]).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            margin = sign * network(X_test)[:, 0]
            tested = torch.sigmoid(-margin).mean(), (margin <= 0).float().mean()
            found.append([float(value) for value in (criterion(network(X), labels), *tested)])
    return np.transpose(found)


def draw(runs, path):
    """``runs`` maps a method to its `curves` for each seed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.6, 3.9), layout="constrained")
    risks, errors = figure.subplots(1, 2)
    epochs = np.arange(1, N_EPOCHS + 1)
    for (method, seeds), colour in zip(runs.items(), ("tab:orange", "tab:blue"), strict=True):
        train, test, error = np.moveaxis(seeds, 1, 0)
        for axes, values, style, name in (
            (risks, test, "-", f"{method}, test"),
            (risks, train, "--", f"{method}, training"),
            (errors, 100 * error, "-", method),
        ):
            axes.plot(epochs, values.mean(axis=0), style, color=colour, label=name)
            axes.fill_between(epochs, values.min(0), values.max(0), color=colour, alpha=0.2, lw=0)
    risks.axhline(0, color="black", linewidth=0.8)
    risks.set(xlabel="Epoch", ylabel="Risk, with the sigmoid loss")
    errors.set(xlabel="Epoch", ylabel="Test error, %", ylim=(0, None))
    for axes in (risks, errors):
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.suptitle("MNIST, even against odd digits (band: the range over the seeds)")
    figure.savefig(path, dpi=100)
