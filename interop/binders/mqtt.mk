CONDA_PACKAGES += mosquitto=2.0.20
