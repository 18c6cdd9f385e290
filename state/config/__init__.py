"""The config file, and the policy that is in force."""
