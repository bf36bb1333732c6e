from source_stripe.run import run

run()
