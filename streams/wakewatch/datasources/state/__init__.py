"""What is remembered of each source, the pure rules that change it, and its keeping in Kafka."""
