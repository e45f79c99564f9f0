CONDA_PACKAGES += redis-server=8.8.0
