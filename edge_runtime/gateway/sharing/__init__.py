"""One model on several gateways: a learner, and followers that serve what it learns."""
