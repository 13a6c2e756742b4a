"""A pairwise AUROC loss in a Hugging Face Trainer. The model is a tiny BERT, and nothing is downloaded."""

import tempfile

import torch
from torch.utils.data import DataLoader, StackDataset
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

from aucraft import losses, metrics
from aucraft.sampling import PositiveRateSampler


class RankingTrainer(Trainer):
    def __init__(self, *, loss_fn, train_labels, **arguments):
        super().__init__(**arguments)
        self.loss_fn, self.train_labels = loss_fn, train_labels
        # The loss is a mean over its own batch, so gradient accumulation must divide it.
        self.model_accepts_loss_kwargs = False

    def get_train_dataloader(self):
        # On several devices the sampler shards each batch itself, so the loader is not given to Accelerate.
        size = self.args.train_batch_size * self.args.world_size
        sampler = PositiveRateSampler(self.train_labels, size, positive_rate=0.25, seed=self.args.seed)
        return DataLoader(self.train_dataset, batch_sampler=sampler, collate_fn=self.data_collator)

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
        loss = self.loss_fn.train(model.training)(outputs.logits, inputs["labels"])
        return (loss, outputs) if return_outputs else loss


def make_data(rows):
    """Random token sequences, of which the 5% that are positive hold the token 1 somewhere."""
    labels, tokens = (torch.rand(rows) < 0.05).float(), torch.randint(2, 30, (rows, 6))
    tokens[labels == 1, torch.randint(6, (int(labels.sum()),))] = 1
    return StackDataset(input_ids=tokens, labels=labels), labels


def main():
    torch.manual_seed(0)
    (train, train_labels), (test, test_labels) = make_data(800), make_data(400)
    config = BertConfig(
        vocab_size=30,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        num_labels=1,
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=2,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=200,
            learning_rate=1e-2,
            save_strategy="no",
            report_to="none",
        )
        trainer = RankingTrainer(
            loss_fn=losses.create("psh"),
            train_labels=train_labels,
            model=BertForSequenceClassification(config),
            args=arguments,
            train_dataset=train,
        )
        trainer.train()
        auroc = metrics.auroc(test_labels, trainer.predict(test).predictions[:, 0])
    print(f"test AUROC {auroc:.3f}")
    return auroc


if __name__ == "__main__":
    main()
