"""Changes to the user's checkout: commits, shelving, undo, worktrees and the merge queue."""
