"""The named data sets. "The benchmark" is Zhu et al. 2022, and "SOAP" is Qi et al. 2021."""

from dataclasses import replace

from aucraft.data.named.entry import Download, Layout, NamedSet

# MoleculeNet's own server has later, smaller releases, which do not give the papers' splits.
_DEEPCHEM = "https://raw.githubusercontent.com/deepchem/deepchem/fbe3b911a94a6eb8c84c1a9e7ac67a472c49ea80"
_SMILES = {"smiles": "smiles"}


def _classes(start: int, stop: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(start, stop))


def _csv(stem: str) -> tuple[Layout, ...]:
    return Layout("csv", (f"{stem}.csv.gz",)), Layout("csv", (f"{stem}.csv",))


def _parquet(family: str) -> Layout:
    return Layout("parquet", ("train*.parquet", "test*.parquet"), (family,))


_HIV = NamedSet(
    name="hiv",
    summary="41,913 molecules screened against HIV; the papers' scaffold split",
    credit="NCI AIDS antiviral screen, via MoleculeNet (Wu et al. 2018)",
    targets=("HIV_active",),
    family="hiv",
    layouts=_csv("HIV")[::-1],
    recipe="scaffold",
    rows=41_913,
    defaults=_SMILES,
    download=Download(f"{_DEEPCHEM}/examples/hiv/HIV.csv", "md5:6801b36da87acd7c086812377e7b246f", 3),
)
_HIV_OGB = NamedSet(
    name="hiv-ogb",
    summary="41,127 molecules of the same screen; the split of ogbg-molhiv",
    credit="NCI AIDS antiviral screen, via the Open Graph Benchmark (Hu et al. 2020)",
    targets=("HIV_active",),
    family="hiv-ogb",
    layouts=(
        Layout(
            "ogb",
            ("mapping/mol.csv.gz", *(f"split/scaffold/{part}.csv.gz" for part in ("train", "valid", "test"))),
            ("ogbg_molhiv", "hiv"),
        ),
        *_csv("hiv_ogb"),
    ),
    recipe="given",
    rows=41_127,
    defaults=_SMILES,
    obtain="Get ogbg-molhiv from the Open Graph Benchmark.",
)
_MUV = NamedSet(
    name="muv",
    summary="93,127 molecules in 17 assays with very few actives; the benchmark's random split",
    credit="Rohrer and Baumann 2009, from PubChem, via MoleculeNet",
    targets=("MUV-600",),
    family="muv",
    layouts=_csv("muv"),
    recipe="shuffled",
    rows=93_127,
    defaults=_SMILES,
    download=Download(f"{_DEEPCHEM}/datasets/muv.csv.gz", "md5:48e9ec69793a7adb3497154a2ae756b6", 2),
)
_TOX21 = NamedSet(
    name="tox21",
    summary="8,014 molecules in 12 toxicity assays; the benchmark's random split",
    credit="NIH NCATS, via MoleculeNet",
    targets=(
        "NR-AR", "NR-AR-LBD", "NR-AhR", "NR-Aromatase", "NR-ER", "NR-ER-LBD", "NR-PPAR-gamma",
        "SR-ARE", "SR-ATAD5", "SR-HSE", "SR-MMP", "SR-p53",
    ),
    family="tox21",
    layouts=_csv("tox21"),
    recipe="shuffled",
    rows=8_014,
    defaults=_SMILES,
    download=Download(f"{_DEEPCHEM}/datasets/tox21.csv.gz", "md5:452fad61c28b0a18c1d97931d754bc4a", 1),
)  # fmt: skip
_TOXCAST = NamedSet(
    name="toxcast",
    summary="8,615 molecules in 617 toxicity assays; a random split by the benchmark's rule",
    credit="US EPA, via MoleculeNet",
    targets=("APR_HepG2_MicrotubuleCSK_24h_up", "APR_HepG2_MitoMass_24h_up"),
    family="toxcast",
    layouts=_csv("toxcast_data"),
    recipe="shuffled",
    rows=8_615,
    defaults=_SMILES,
    download=Download(
        f"{_DEEPCHEM}/examples/toxcast/processing/toxcast_data.csv.gz",
        "md5:a8cc5b4eb185bf285bf2cfb8a6a8e1f9",
        1,
    ),
)
_AICURES = NamedSet(
    name="aicures",
    summary="2,097 molecules screened against P. aeruginosa; fold 0 (others: aicures-1 to aicures-9)",
    credit="MIT AI Cures",
    targets=("activity",),
    family="aicures",
    layouts=_csv("aicures_pseudomonas")[::-1],
    recipe="folds",
    rows=2_097,
    defaults=_SMILES,
    obtain="Get the Pseudomonas data from MIT AI Cures, as a table of smiles, activity and fold (0 to 9).",
)
_CIFAR10 = NamedSet(
    name="cifar10",
    summary="photographs of 32 x 32; classes 0-4 are positive, and 10% of the training rows",
    credit="Krizhevsky 2009",
    targets=("label",),
    family="cifar10",
    layouts=(
        Layout(
            "cifar10",
            (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"),
            ("cifar-10-batches-bin", ""),
        ),
        _parquet("cifar10"),
    ),
    recipe="one-in-ten",
    rows=60_000,
    positive=_classes(0, 5),
    defaults={"image": "image", "image_size": 32},
    download=Download(
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        "md5:c32a1d4ab5d03f1284b67883e8d87530",
        171,
        members=r"cifar-10-batches-bin/\w+\.bin",
    ),
)
_CIFAR100 = replace(
    _CIFAR10,
    name="cifar100",
    summary="photographs of 32 x 32; classes 0-49 are positive, and 10% of the training rows",
    family="cifar100",
    layouts=(
        Layout("cifar100", ("train.bin", "test.bin"), ("cifar-100-binary", "cifar100")),
        _parquet("cifar100"),
    ),
    positive=_classes(0, 50),
    download=Download(
        "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
        "md5:03b5dce01913d631647c71ecec9e9cb8",
        169,
        members=r"cifar-100-binary/\w+\.bin",
    ),
)
_STL10 = NamedSet(
    name="stl10",
    summary="photographs of 96 x 96; classes 0-4 are positive, and 10% of the training rows",
    credit="Coates et al. 2011",
    targets=("label",),
    family="stl10",
    layouts=(
        Layout("stl10", ("train_X.bin", "train_y.bin", "test_X.bin", "test_y.bin"), ("stl10_binary", "")),
    ),
    recipe="one-in-ten",
    rows=13_000,
    positive=_classes(0, 5),
    defaults={"image": "image", "image_size": 96},
    download=Download(
        "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
        "md5:91f7769df0f17e558f3565bffb0c7dfb",
        2_700,
        members=r"stl10_binary/(train|test)_[Xy]\.bin",
    ),
)
_CAT_VS_DOG = NamedSet(
    name="cat-vs-dog",
    summary="photographs at 50 x 50; class 0 (cats) is positive, and 10% of the training rows",
    credit="Elson et al. 2007 (Microsoft Research and Petfinder)",
    targets=("label",),
    family="cat-vs-dog",
    layouts=(
        Layout("pet-arrays", ("cat_vs_dog_data.npy", "cat_vs_dog_label.npy"), ("cat_vs_dog", "")),
        Layout("pet-photographs", ("Cat/*.jpg", "Dog/*.jpg"), ("PetImages",)),
    ),
    recipe="one-in-ten",
    rows=None,  # copies differ in how many damaged photographs they leave out
    positive=("0",),
    defaults={"image": "image", "image_size": 50},
    download=Download(
        "https://download.microsoft.com/download/3/E/1/3E1C3F21-ECDB-4869-8368-6DEBA77B919F/"
        "kagglecatsanddogs_5340.zip",
        "sha256:b7974bd00a84a99921f36ee4403f089853777b5ae8d151c76a86e64900334af9",
        830,
        members=r"PetImages/(Cat|Dog)/\d+\.jpg",
    ),
)
_MELANOMA = NamedSet(
    name="melanoma",
    summary="33,126 skin lesions at 96 x 96, 584 of them malignant",
    credit="ISIC 2020 challenge (Rotemberg et al. 2021)",
    targets=("target",),
    family="melanoma",
    layouts=(
        Layout("isic", ("ISIC_2020_Training_GroundTruth.csv", "train"), ("melanoma", "")),
        Layout("isic", ("train.csv", "jpeg/train"), ("melanoma", "siim-isic-melanoma-classification")),
    ),
    recipe="tenths",
    rows=33_126,
    defaults={"image": "image", "image_size": 96},
    obtain="Accept the terms at https://challenge2020.isic-archive.com/, and get the JPEGs and labels.",
)
_CHEXPERT = NamedSet(
    name="chexpert",
    summary="191,229 frontal chest X-rays at 224 x 224, with five findings",
    credit="Stanford ML Group (Irvin et al. 2019)",
    targets=("Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion"),
    family="chexpert",
    layouts=(
        Layout(
            "chexpert",
            ("train.csv", "valid.csv", "train", "valid"),
            ("CheXpert-v1.0-small", "CheXpert-v1.0", "chexpert"),
        ),
    ),
    recipe="patients",
    rows=191_229,
    defaults={"image": "image", "image_size": 224, "flips": False},  # the heart lies on the left
    obtain="Accept the licence at https://stanfordmlgroup.github.io/competitions/chexpert/, and download it.",
)
_BREASTMNIST = NamedSet(
    name="breastmnist",
    summary="780 breast ultrasound images of 28 x 28; label 0 (malignant) is positive",
    credit="Al-Dhabyani et al. 2020, via MedMNIST (Yang et al. 2023), CC BY 4.0",
    targets=("label",),
    family="breastmnist",
    layouts=(Layout("npz", ("breastmnist.npz",)),),
    recipe="given",
    rows=780,
    positive=("0",),
    defaults={"image": "image", "image_size": 28},
    download=Download(
        "https://zenodo.org/records/10519652/files/breastmnist.npz?download=1",
        "md5:750601b1f35ba3300ea97c75c52ff8f6",
        1,
    ),
)


def _soap(base: NamedSet, classes: int) -> NamedSet:
    half = classes // 2
    summary = f"SOAP's recipe: classes {half}-{classes - 1} are positive, and 2% of the training rows"
    positive = _classes(half, classes)
    return replace(base, name=f"{base.name}-soap", summary=summary, positive=positive, recipe="one-in-fifty")


def _fold(fold: int) -> NamedSet:
    return replace(_AICURES, name=f"aicures-{fold}", summary=f"aicures, fold {fold}", fold=fold, listed=False)


NAMED: dict[str, NamedSet] = {
    entry.name: entry
    for entry in (
        _HIV, _HIV_OGB, _MUV, _TOX21, _TOXCAST, _AICURES, *map(_fold, range(10)),
        _CIFAR10, _soap(_CIFAR10, 10), _CIFAR100, _soap(_CIFAR100, 100),
        _STL10, _CAT_VS_DOG, _MELANOMA, _CHEXPERT, _BREASTMNIST,
    )
}  # fmt: skip
