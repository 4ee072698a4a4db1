"""Knowledge distillation: a student learns from a teacher's soft labels."""
