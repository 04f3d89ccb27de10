//! Investigates insurance claims with agents that stay safe after the model is fooled.
