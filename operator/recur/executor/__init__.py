"""The attempts of this process. They outlive its terms as leader."""
