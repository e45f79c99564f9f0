CONDA_PACKAGES += rabbitmq-server=4.2.5
