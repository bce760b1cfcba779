from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from wakewatch_schemas.topics import partition_for


@given(st.binary(max_size=40), st.integers(1, 100))
def test_murmur2_agrees_with_the_client(key, count):
    partitions = list(range(count))
    assert partition_for(key, count) == DefaultPartitioner()(key, partitions, partitions)


def test_crc32_is_the_standard_one():
    assert partition_for(b"123456789", 1000, "crc32") == 0xCBF43926 % 1000
