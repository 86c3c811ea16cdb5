"""Read-only access to git repositories: commands, clones, trees and blobs."""
