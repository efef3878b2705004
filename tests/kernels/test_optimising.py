import torch

from oat._dynamics.optimising import AdamW, until_no_better


def test_the_optimiser_moves_weights_as_torchs_own_does():
    ours, theirs = (torch.linspace(-1, 1, 5).requires_grad_() for _ in range(2))
    optimiser, twin = AdamW([ours], decay=0.3), torch.optim.AdamW([theirs], lr=0.1, weight_decay=0.3)
    for _ in range(5):
        twin.zero_grad()
        (ours.exp().sum() + theirs.exp().sum()).backward()
        optimiser.step(0.1)
        twin.step()
    torch.testing.assert_close(ours, theirs)


def test_training_stops_once_the_held_out_loss_has_not_fallen_for_twenty_updates():
    losses = iter([3] * 10 + [2] * 10 + [4] * 80)
    epochs = until_no_better(lambda _: next(losses), range(10), 10, torch.Generator())
    assert [is_best for _, is_best in epochs] == [True, True, False]
    assert len(list(losses)) == 60
