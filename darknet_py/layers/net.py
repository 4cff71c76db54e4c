"""The `[net]` section: the input, and the settings of training."""

from darknet_py.cfg.options import (
    ALEXEYAB,
    NATURAL,
    NEWER,
    OLDER,
    PJREDDIE,
    Flag,
    Float,
    Int,
    Numbers,
    Options,
    Word,
)

POLICIES = ("constant", "steps", "step", "exp", "poly", "random", "sigmoid", "sgdr")


class Net(Options):
    names = ("net", "network")

    width = Int(0, within=NATURAL)
    height = Int(0, within=NATURAL)
    channels = Int(0, within=NATURAL)
    inputs = Int(0, within=NATURAL)
    letter_box = Flag(NEWER)

    batch = Int(1)
    subdivisions = Int(1)
    time_steps = Int(1)
    max_batches = Int(0)

    learning_rate = Float(0.001)
    momentum = Float(0.9)
    decay = Float(0.0001)
    adam = Flag()
    B1 = Float(0.9)
    B2 = Float(0.999)
    eps = Float(1e-6)
    ema_alpha = Float(0, NEWER)
    loss_scale = Float(1, NEWER)

    policy = Word("constant", POLICIES, effect="harmless")
    burn_in = Int(0)
    power = Float(4)
    step = Int(1)
    scale = Float(1)
    gamma = Float(1)
    steps = Numbers(int)
    scales = Numbers(float)
    seq_scales = Numbers(float, NEWER)
    learning_rate_min = Float(1e-5, NEWER)
    sgdr_cycle = Int(0, NEWER)
    """0 stands for `max_batches`."""
    sgdr_mult = Int(2, NEWER)

    flip = Flag(NEWER, default=True)
    hue = Float(0)
    saturation = Float(1)
    exposure = Float(1)
    mosaic = Flag(NEWER)
    mosaic_bound = Flag(NEWER)
    mixup = Int(0, NEWER)
    blur = Int(0, NEWER)
    gaussian_noise = Int(0, NEWER)
    resize_step = Int(32, NEWER)

    # Classifiers only.
    angle = Float(0)
    aspect = Float(1)
    min_crop = Int(0, OLDER)
    max_crop = Int(0, OLDER)
    cutmix = Flag(NEWER)
    label_smooth_eps = Float(0, NEWER)
    min_ratio = Float(0, PJREDDIE)
    max_ratio = Float(0, PJREDDIE)
    center = Flag(PJREDDIE)
    random = Flag(PJREDDIE)
    notruth = Flag(PJREDDIE)
    clip = Float(0, PJREDDIE)

    # Experimental ways of training.
    track = Flag(NEWER)
    augment_speed = Int(2, NEWER)
    sequential_subdivisions = Int(0, NEWER)
    try_fix_nan = Flag(NEWER)
    weights_reject_freq = Int(0, NEWER)
    equidistant_point = Int(0, NEWER)
    badlabels_rejection_percentage = Float(0, NEWER)
    num_sigmas_reject_badlabels = Float(0, NEWER)
    contrastive = Flag(NEWER)
    contrastive_jit_flip = Flag(NEWER)
    contrastive_color = Flag(NEWER)
    unsupervised = Flag(ALEXEYAB)
    attention = Flag(NEWER)
    adversarial_lr = Float(0, NEWER)

    # These change Darknet's speed, memory or display, and no result.
    use_cuda_graph = Flag(NEWER)
    dynamic_minibatch = Flag(NEWER)
    optimized_memory = Int(0, NEWER)
    workspace_size_limit_MB = Float(1024, NEWER)
    max_chart_loss = Float(20, NEWER)
    show_receptive_field = Flag(NEWER)
