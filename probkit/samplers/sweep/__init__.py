"""The parts of a Gibbs sweep: ``plan`` chooses ``updates``, which see the target ``local``ly."""
