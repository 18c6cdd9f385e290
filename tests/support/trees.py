"""Looking into a checkpoint."""

from agentguard.state.checkpoints.differences import entries, read_blobs


def read_files(checkpoints, tree, paths):
    blobs = {path: entry.blob for path, entry in entries(checkpoints, tree, paths).items()}
    contents = read_blobs(checkpoints, blobs.values())
    return {path: contents[blob] for path, blob in blobs.items() if blob in contents}
