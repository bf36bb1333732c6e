from source_amplitude.run import run

run()
